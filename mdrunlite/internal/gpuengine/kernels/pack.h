// Units on their way into and out of the slots. No loop is unrolled, as a first run waits for the compiler.
//
// A packet holds units of one species as the host does: their ids and, as far as it
// has them, an array of their sites' positions and one of the velocities. The
// snapshot has a packet of each species' home units. Migration works on it, and
// during steps it keeps the state that they can be taken back to.

#define POSITIONS 0
#define VELOCITIES 1

// Returns where a site's vector is in a packet of count units.
INLINE size_t place_in(int count, int sites, int array, int unit, int site) {
    return count + 3 * ((size_t)(array * count + unit) * sites + site);
}

INLINE float3 load3(IN(float) p) { return make_float3(p[0], p[1], p[2]); }

INLINE void store3(OUT(float) p, float3 v) { p[0] = v.x, p[1] = v.y, p[2] = v.z; }

INLINE void pack_site(IN(Species) s, OUT(float) snapshot, int origin, int site, float3 x, float3 v) {
    store3(snapshot + s->first_in_snapshot + place_in(s->home, s->sites, POSITIONS, origin - s->first, site), x);
    store3(snapshot + s->first_in_snapshot + place_in(s->home, s->sites, VELOCITIES, origin - s->first, site), v);
}

// Writes a species' home units to a snapshot. v may as well hold forces.
KERNEL void pack(IN(Setup) setup, IN(Tag) tags, IN(float4) x, IN(float4) v, OUT(float) snapshot, int species) {
    IN(Species) s = &setup->species[species];
    const int slot = s->first + global_id();
    if (global_id() >= s->count || !tags[slot].role)
        return;
#pragma unroll 1
    for (int site = 0; site < s->sites; site++)
        pack_site(s, snapshot, tags[slot].origin, site, xyz(x[site * setup->slots + slot]), xyz(v[site * setup->slots + slot]));
}

INLINE int kind_of(IN(Block) blocks, int count, int atom) {
    int lo = 0;
    for (int hi = count - 1; lo < hi;) {
        int middle = (lo + hi + 1) / 2;
        if (blocks[middle].first_atom <= atom)
            lo = middle;
        else
            hi = middle - 1;
    }
    return blocks[lo].first_kind + (atom - blocks[lo].first_atom) % blocks[lo].kinds;
}

// Puts a packet's units into consecutive slots. The arrays that it lacks are taken as 0.
KERNEL void unpack(IN(Setup) setup, IN(Block) blocks, IN(float) words, OUT(float4) x, OUT(float4) v, OUT(Tag) tags, OUT(float4) places,
                   int block_count, int first_word, int count, int sites, int arrays, int first_slot, int role) {
    const int unit = global_id(), slot = first_slot + unit;
    if (unit >= count)
        return;
    IN(float) packet = words + first_word;
    const int id = ((const IN_GLOBAL int *)packet)[unit];
    const Tag tag = {slot, id, kind_of(blocks, block_count, id), role};
    tags[slot] = tag;
    places[slot] = make_float4(0.0f, 0.0f, 0.0f, as_float(slot));
#pragma unroll 1
    for (int site = 0; site < sites; site++) {
        float3 vectors[2] = {make_float3(0.0f, 0.0f, 0.0f), make_float3(0.0f, 0.0f, 0.0f)};
#pragma unroll
        for (int array = POSITIONS; array <= VELOCITIES; array++)
            if (array < arrays)
                vectors[array] = load3(packet + place_in(count, sites, array, unit, site));
        x[site * setup->slots + slot] = with_w(vectors[POSITIONS], as_float(tag.kind + site));
        v[site * setup->slots + slot] = with_w(vectors[VELOCITIES], 0.0f);
    }
}

// Finds a packet's units that are in each zone, and keeps their order. Each zone has
// the same number of work-groups, and each of those a tally. The first pass counts
// into the tallies. The host turns them into places in the list, which the second
// pass fills with units and their zones.
KERNEL void find_in_zones(IN(Zone) zones, IN(float) snapshot, OUT(int) tallies, OUT(int2) listed,
                 int first_word, int count, int sites, int first_tally, int second_pass) {
    SHARED int chosen[GROUP_SIZE];
    const int groups = (count + GROUP_SIZE - 1) / GROUP_SIZE, unit = group_id() % groups * GROUP_SIZE + local_id();
    IN(Zone) zone = &zones[group_id() / groups];
    int wanted = 0;
    if (unit < count) {
        const float3 x = load3(snapshot + first_word + place_in(count, sites, POSITIONS, unit, 0));
        const float3 t = make_float3(dot(xyz(zone->normals[0]), x), dot(xyz(zone->normals[1]), x), dot(xyz(zone->normals[2]), x));
        const int inside = t.x >= zone->lo.x && t.x < zone->hi.x && t.y >= zone->lo.y && t.y < zone->hi.y && t.z >= zone->lo.z && t.z < zone->hi.z;
        wanted = inside != zone->outer;
    }
    chosen[local_id()] = wanted;
    synchronize();
    if (second_pass ? wanted : local_id() == GROUP_SIZE - 1) {
        int before = 0;
#pragma unroll 1
        for (int i = 0; i < local_id(); i++)
            before += chosen[i];
        if (second_pass)
            listed[tallies[first_tally + group_id()] + before] = make_int2(unit, group_id() / groups);
        else
            tallies[first_tally + group_id()] = before + wanted;
    }
}

// Copies some listed units, each moved by its zone's shift, to the head of another packet.
KERNEL void gather(IN(Zone) zones, IN(int2) listed, IN(float) from, OUT(float) to, int first_listed, int taken, int sites, int arrays,
                 int from_word, int from_count, int to_word, int to_count) {
    const int i = global_id();
    if (i >= taken)
        return;
    const int2 entry = listed[first_listed + i];
    from += from_word, to += to_word;
    ((IN_GLOBAL int *)to)[i] = ((const IN_GLOBAL int *)from)[entry.x];
#pragma unroll 1
    for (int array = POSITIONS; array < arrays; array++)
#pragma unroll 1
        for (int site = 0; site < sites; site++) {
            const float3 vector = load3(from + place_in(from_count, sites, array, entry.x, site));
            store3(to + place_in(to_count, sites, array, i, site), array == POSITIONS ? vector + xyz(zones[entry.y].shift) : vector);
        }
}

// Gives some listed units of a species, just unpacked, the role of exports.
KERNEL void mark_exports(IN(int2) listed, OUT(Tag) tags, int first_listed, int count, int first_slot) {
    if (global_id() < count)
        tags[first_slot + listed[first_listed + global_id()].x].role = EXPORTED;
}
