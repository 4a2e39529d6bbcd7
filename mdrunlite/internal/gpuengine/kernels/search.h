// The pair lists, from the sorted units.

// image says which box a cell lies in: -1, 0 or 1.
INLINE int image(int cell, int n) { return (cell >= n) - (cell < 0); }

// The cells from lo to hi, which may lie in the next box, are within reach of t.
typedef struct {
    int lo, hi;
} Span;

INLINE Span span_of(IN(Setup) setup, int d, float t, float reach) {
    const float rounding = 0.002f;
    int n = setup->cells[d], beyond = setup->periodic[d] * n;
    Span span = {clamp((int)floor(t - reach - rounding), -beyond, n + beyond - 1),
                 clamp((int)floor(t + reach + rounding), -beyond, n + beyond - 1)};
    return span;
}

// Consecutive slots, all seen at one shift, as list entries.
typedef struct {
    uint first, end;
} Run;

// Returns the slots of a species, in one image of a row, that may be within radius
// of the place t. along holds the cells that the whole sphere spans.
INLINE Run run_of(IN(Setup) setup, IN(int) starts, int species, const float *t, float radius, Span along, int ix, int cy, int cz) {
    const int nx = setup->cells[0], ny = setup->cells[1], nz = setup->cells[2], iy = image(cy, ny), iz = image(cz, nz);
    // The outermost cells of a domain also hold what has drifted beyond them.
    const int open_y = !setup->periodic[1] && (cy == 0 || cy == ny - 1), open_z = !setup->periodic[2] && (cz == 0 || cz == nz - 1);
    if (!open_y && !open_z) { // y and z lead to the middle of the row, and its half width is padded for rounding
        float y = cy + 0.5f - t[1], z = cz + 0.5f - t[2];
        float gap_y = fmax(fabs(y) - 0.502f, 0.0f) * setup->row_nm[0], gap_z = fmax(fabs(z) - 0.502f, 0.0f) * setup->row_nm[1];
        gap_y *= gap_y, gap_z *= gap_z;
        float chord2 = radius * radius - fmax(fmax(gap_y, gap_z), (gap_y + gap_z) * setup->row_slant);
        float slack = 0.502f * (fabs(setup->row_slide[0]) + fabs(setup->row_slide[1]));
        float middle = t[0] + y * setup->row_slide[0] + z * setup->row_slide[1];
        Span chord = span_of(setup, 0, middle, sqrt(fmax(chord2, 0.0f)) * setup->cells_per_x + slack);
        along.lo = max(along.lo, chord.lo);
        along.hi = chord2 < 0.0f ? along.lo - 1 : min(along.hi, chord.hi);
    }
    IN(int) row = starts + ((species * nz + cz - iz * nz) * ny + cy - iy * ny) * nx;
    const uint shift = NO_SHIFT + ix + 3 * iy + 9 * iz;
    Run run = {(uint)row[clamp(along.lo - ix * nx, 0, nx)] << SHIFT_BITS | shift,
               (uint)row[clamp(along.hi - ix * nx + 1, 0, nx)] << SHIFT_BITS | shift};
    return run;
}

INLINE uint shift_of(uint entry) { return entry & ((1 << SHIFT_BITS) - 1); }

// The unit, or the members of a bundle, that a list is made for.
typedef struct {
    int slot; // the first one's, or -1 for none
    float3 centres[BUNDLE], middle;
    float spread; // from the middle
    // One sphere around the middle serves all members. If they lie far apart, as at the end of a row, each has a pass of its own.
    int passes;
} Owner;

INLINE Owner owner_of(const int members, IN(Setup) setup, IN(float4) x, const IN_GLOBAL int *movers, const IN_GLOBAL Status *status, int list) {
    Owner o;
    const int last = setup->movers - 1;
    o.slot = list * members <= last && !status->blown_up ? movers[list * members] & ~NEAR_FACE : -1;
#pragma unroll
    for (int a = 0; a < members; a++) {
        o.centres[a] = xyz(x[o.slot < 0 ? 0 : movers[min(list * members + a, last)] & ~NEAR_FACE]);
        o.middle = a ? o.middle + (1.0f / (a + 1)) * (o.centres[a] - o.middle) : o.centres[0];
    }
    float spread2 = 0.0f;
#pragma unroll
    for (int a = 0; members > 1 && a < members; a++)
        spread2 = fmax(spread2, dot(o.centres[a] - o.middle, o.centres[a] - o.middle));
    const int scattered = members > 1 && !(spread2 < setup->cutoff * setup->cutoff);
    o.spread = scattered ? 0.0f : sqrt(spread2);
    o.passes = o.slot < 0 ? 0 : scattered ? members : 1;
    return o;
}

INLINE float reach_of(IN(Setup) setup, const Owner *o, int species) {
    return setup->cutoff + setup->species[species_of(setup, max(o->slot, 0))].radius + setup->buffer + setup->species[species].radius;
}

// The cells that a sphere spans. t is its centre in cells. Each image of a row is a run.
typedef struct {
    float t[3], radius;
    Span spans[3];
    int width, rows, first_image, runs;
} Sphere;

INLINE Sphere sphere_of(const int members, IN(Setup) setup, const Owner *o, int pass, float reach) {
    float3 centre = o->middle;
#pragma unroll
    for (int a = 0; members > 1 && a < members; a++)
        centre = o->passes > 1 && a == pass ? o->centres[a] : centre;
    Sphere s;
    s.radius = reach + o->spread;
#pragma unroll
    for (int d = 0; d < 3; d++) {
        s.t[d] = in_cells(setup, d, centre);
        s.spans[d] = span_of(setup, d, s.t[d], s.radius * setup->cells_per_nm[d]);
    }
    s.width = s.spans[1].hi - s.spans[1].lo + 1;
    s.rows = s.width * (s.spans[2].hi - s.spans[2].lo + 1);
    s.first_image = image(s.spans[0].lo, setup->cells[0]);
    s.runs = pass < o->passes ? s.rows * (image(s.spans[0].hi, setup->cells[0]) - s.first_image + 1) : 0;
    return s;
}

INLINE Run run_in_sphere(IN(Setup) setup, IN(int) starts, int species, const Sphere *s, int index) {
    const int images = (index >= s->rows) + (index >= 2 * s->rows), row = index - images * s->rows, layer = (int)((row + 0.5f) / s->width);
    return run_of(setup, starts, species, s->t, s->radius, s->spans[0], s->first_image + images, s->spans[1].lo + row - layer * s->width,
                  s->spans[2].lo + layer);
}

// Says whether an entry belongs in the list. It leads to a place, and from is the first member's, less the entry's shift.
INLINE int is_partner(const int members, const Owner *o, int scattered, int pass, float reach, uint entry, float3 place, float3 from) {
    const float3 d = from - place;
    if (members == 1)
        return (dot(d, d) < reach * reach) & (entry != (o->slot << SHIFT_BITS | NO_SHIFT));
    float nearer = 0.0f; // how much nearer than the first member any is, as a squared distance
    uint nearest = ~0u; // a squared distance, with the member in its last bits
#pragma unroll
    for (int a = 0; a < members; a++) {
        const float3 arm = o->centres[a] - o->centres[0];
        if (a > 0)
            nearer = fmin(nearer, d.x * (2.0f * arm.x) + (d.y * (2.0f * arm.y) + (d.z * (2.0f * arm.z) + dot(arm, arm))));
        const float3 e = d + arm; // with fma, all passes round alike
        nearest = min(nearest, (as_uint(fma(e.x, e.x, fma(e.y, e.y, e.z * e.z))) & -members) | a);
    }
    // So that an entry goes in once, it does in the pass of the nearest member.
    return scattered ? (nearest < as_uint(reach * reach)) & (nearest % members == pass) : dot(d, d) + nearer < reach * reach;
}

INLINE void end_list(IN(Setup) setup, OUT(int) mover, OUT(Status) status, int slot, uint length, uint near_face) {
    *mover = near_face ? slot | NEAR_FACE : slot;
    if (length > setup->capacity)
        atomic_max(&status->longest_list, (int)length);
}

// A search lists all partners of each owner, species after species; ends has the end
// of each species. A pair thus stands in two lists, and a force has one writer. What is
// past a list's capacity is only counted.
#define SEARCH_PARAMETERS IN(Setup) setup, IN(int) starts, IN(float4) x, OUT(int) movers, OUT(uint) lists, OUT(int) ends, OUT(Status) status
#define SEARCH_ARGUMENTS setup, starts, x, movers, lists, ends, status

#ifdef WARP

// A warp makes a list. Its lanes first take a run each. If those are short, each lane goes
// through its own, and otherwise all go through one after the other.
INLINE void make_list(const int members, const int scattered, const Owner *owner, int index, SEARCH_PARAMETERS) {
    const uint lane = local_id() % WARP, capacity = setup->capacity, lanes_before = (1u << lane) - 1;
    OUT(uint) list = lists + (size_t)index * capacity;
    keep_whole(list, "l");
    uint length = 0, near_face = 0;
#define TAKE(entry, end, spare, from)                                                                   \
    const float3 place = xyz(x[(entry < end ? entry : spare) >> SHIFT_BITS]);                           \
    const int near = (entry < end) & is_partner(members, owner, scattered, pass, reach, entry, place, from); \
    const uint found = ballot(near), at = length + __popc(found & lanes_before);                        \
    if (near & (at < capacity))                                                                         \
        list[at] = entry;                                                                               \
    length += __popc(found)

    for (int s = 0; s < (members > 1 ? 1 : setup->species_count); s++) {
        const float reach = reach_of(setup, owner, s);
        for (int pass = 0; pass < (scattered ? members : 1); pass++) {
            const Sphere sphere = sphere_of(members, setup, owner, pass, reach);
            for (int first_run = 0; first_run < sphere.runs; first_run += WARP) {
                // Backwards, as the highest bit is the quickest to find.
                const int next = first_run + WARP - 1 - lane;
                Run run = {NO_SHIFT, NO_SHIFT};
                if (next < sphere.runs)
                    run = run_in_sphere(setup, starts, s, &sphere, next);
                const float3 seen_from = owner->centres[0] - xyz(setup->shifts[shift_of(run.first)]);
                near_face |= ballot(run.first < run.end && shift_of(run.first) != NO_SHIFT);
                uint waiting = ballot(run.first < run.end);
                if (!any_lane(run.end > run.first + (__popc(waiting) << SHIFT_BITS))) {
#pragma unroll 1
                    for (uint entry = run.first; any_lane(entry < run.end); entry += 1 << SHIFT_BITS) {
                        TAKE(entry, run.end, NO_SHIFT, seen_from);
                    }
                    continue;
                }
                while (waiting) {
                    const int holder = 31 - __clz(waiting);
                    const float3 from = make_float3(from_lane(seen_from.x, holder), from_lane(seen_from.y, holder), from_lane(seen_from.z, holder));
                    uint first = from_lane(run.first, holder), end = from_lane(run.end, holder);
                    waiting ^= 1u << holder;
#pragma unroll 1
                    do {
                        const uint entry = first + (lane << SHIFT_BITS);
                        TAKE(entry, end, first, from);
                    } while ((first += WARP << SHIFT_BITS) < end);
                }
            }
        }
        if (lane == 0)
            ends[index * setup->species_count + s] = length;
    }
    if (lane == 0)
        end_list(setup, movers + index * members, status, owner->slot, length, near_face);
}

INLINE void make_lists(const int members, SEARCH_PARAMETERS) {
    // from_lane lets the compiler see that a warp's lanes all take the same turns.
    const int index = from_lane(global_id() / WARP, 0);
    Owner owner = owner_of(members, setup, x, movers, status, index);
    owner.slot = from_lane(owner.slot, 0), owner.passes = from_lane(owner.passes, 0);
    if (owner.passes == 1)
        make_list(members, 0, &owner, index, SEARCH_ARGUMENTS);
    else if (members > 1 && owner.passes > 1)
        make_list(members, 1, &owner, index, SEARCH_ARGUMENTS);
}

KERNEL_FOR(16) void search(SEARCH_PARAMETERS) { make_lists(1, SEARCH_ARGUMENTS); }

KERNEL_FOR(12) void search_bundles(SEARCH_PARAMETERS) { make_lists(BUNDLE, SEARCH_ARGUMENTS); }

#else

// OpenCL 1.2 has no votes. So a list's lanes take some runs each, and go through those
// twice: to count the partners, and then to write them in their places.
INLINE void make_lists(const int members, IN_SHARED uint *counts, IN_SHARED uint *near_faces, SEARCH_PARAMETERS) {
    const int index = global_id() / LANES, lane = local_id() % LANES;
    const Owner owner = owner_of(members, setup, x, movers, status, index);
    OUT(uint) list = lists + (size_t)index * setup->capacity;
    uint length = 0, at = 0, near_face = 0;

    // One loop both counts and writes, so that the two round alike.
    for (int turn = 0; turn < 2 * setup->species_count; turn++) {
        const int s = turn / 2, writes = turn % 2;
        const uint room = writes ? setup->capacity : 0;
        // The reach is found anew, as PoCL 3 would carry one work-item's over the barrier for all.
        const float reach = reach_of(setup, &owner, s);
        for (int pass = 0; pass < owner.passes; pass++) {
            const Sphere sphere = sphere_of(members, setup, &owner, pass, reach);
            for (int next = lane; next < sphere.runs; next += LANES) {
                const Run run = run_in_sphere(setup, starts, s, &sphere, next);
                const float3 from = owner.centres[0] - xyz(setup->shifts[shift_of(run.first)]);
                const uint before = at;
                for (uint entry = run.first; entry < run.end; entry += 1 << SHIFT_BITS) {
                    const int near = is_partner(members, &owner, owner.passes > 1, pass, reach, entry, xyz(x[entry >> SHIFT_BITS]), from);
                    if (near && at < room)
                        list[at] = entry;
                    at += near;
                }
                near_face |= at > before && shift_of(run.first) != NO_SHIFT;
            }
        }
        counts[local_id()] = writes ? 0 : at;
        near_faces[local_id()] = near_face;
        synchronize();
        at = writes ? 0 : length;
        for (int i = 0; i < LANES; i++) {
            const uint count = counts[local_id() - lane + i];
            at += i < lane ? count : 0;
            length += count;
            near_face |= near_faces[local_id() - lane + i];
        }
        synchronize();
        if (lane == 0 && owner.passes)
            ends[index * setup->species_count + s] = length;
    }
    if (lane == 0 && owner.passes)
        end_list(setup, movers + index * members, status, owner.slot, length, near_face);
}

#define SEARCH_KERNEL(name, members)                               \
    KERNEL void name(SEARCH_PARAMETERS) {                          \
        SHARED uint counts[GROUP_SIZE], near_faces[GROUP_SIZE];    \
        make_lists(members, counts, near_faces, SEARCH_ARGUMENTS); \
    }

SEARCH_KERNEL(search, 1)
SEARCH_KERNEL(search_bundles, BUNDLE)

#endif

// Marks, in the lists of the loose atoms, the partners that they are excluded from.
KERNEL void exclude(IN(Setup) setup, IN(Kind) kinds, IN(int) exclusions, IN(Tag) tags, IN(int) movers, IN(int) ends, OUT(uint) lists,
                    IN(Status) status, int species) {
    const int mover = setup->species[species].ranges[0].first + global_id() / LANES;
    if (mover >= setup->species[species].ranges[0].end || status->blown_up)
        return;
    const Tag tag = tags[movers[mover] & ~NEAR_FACE];
    const int first = kinds[tag.kind].first_exclusion, last = kinds[tag.kind + 1].first_exclusion - 1;
    const int end = first <= last ? min(ends[mover * setup->species_count + species], setup->capacity) : 0;
    OUT(uint) list = lists + (size_t)mover * setup->capacity;
    for (int i = (species ? ends[mover * setup->species_count + species - 1] : 0) + local_id() % LANES; i < end; i += LANES) {
        int offset = tags[list[i] >> SHIFT_BITS].id - tag.id, at = first;
        while (at < last && exclusions[at] < offset)
            at++;
        if (exclusions[at] == offset)
            list[i] |= EXCLUDED;
    }
}
