// The pair lists, from the sorted units.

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
#define TAKE(entry, end, spare, from)                                                                        \
    const float3 place = xyz(x[(entry < end ? entry : spare) >> SHIFT_BITS]);                                \
    const int near = (entry < end) & is_partner(members, owner, scattered, pass, reach, entry, place, from); \
    const uint found = ballot(near), at = length + __popc(found & lanes_before);                             \
    if (near & (at < capacity))                                                                              \
        list[at] = entry;                                                                                    \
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
