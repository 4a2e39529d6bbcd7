// Between slots and the host's packed points.
//
// places[origin] has a unit's slot in w. Its xyz is what wrapping has added to
// the position. Other ranks never see that, so they may wrap as they like.

KERNEL void reset_places(OUT(float4) places, int count) {
    int origin = global_id();
    if (origin < count)
        places[origin] = make_float4(0.0f, 0.0f, 0.0f, as_float(origin));
}

INLINE void put_point(OUT(float) points, int index, float3 v) {
    points[3 * index] = v.x;
    points[3 * index + 1] = v.y;
    points[3 * index + 2] = v.z;
}

// Each work-item takes one site of some consecutive origins.
KERNEL void unpack(IN(Setup) setup, IN(float4) places, IN(Tag) tags, IN(float) points, OUT(float4) array,
                   int sites, int first_origin, int first_point, int count) {
    int i = global_id(), site = i % sites;
    if (i >= count)
        return;
    float4 place = places[first_origin + i / sites];
    int slot = as_int(place.w), p = 3 * (first_point + i);
    float3 v = make_float3(points[p], points[p + 1], points[p + 2]);
    array[site * setup->slots + slot] = with_w(v + xyz(place), as_float(tags[slot].kind + site));
}

KERNEL void pack(IN(Setup) setup, IN(float4) places, IN(float4) array, OUT(float) points,
                 int sites, int first_origin, int count) {
    int i = global_id();
    if (i < count)
        put_point(points, i, xyz(array[i % sites * setup->slots + as_int(places[first_origin + i / sites].w)]));
}

// An export is a home unit, in x, and the index of a shift, in y.
KERNEL void pack_exports(IN(Setup) setup, IN(float4) places, IN(int2) exports, IN(float4) shifts, IN(float4) x,
                         OUT(float) points, int sites, int first_origin, int first_export, int first_point, int count) {
    int i = global_id();
    if (i >= count)
        return;
    int2 unit = exports[first_export + i / sites];
    float4 place = places[first_origin + unit.x];
    float3 shift = xyz(shifts[unit.y]) - xyz(place);
    put_point(points, first_point + i, xyz(x[i % sites * setup->slots + as_int(place.w)]) + shift);
}
