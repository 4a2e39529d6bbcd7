// A whole step in one kernel: some teams share a list, and then one work-item moves each
// of its movers into the other copy of the positions. Forces never reach memory. The
// parameters that are marked const are known to the compiler.

// Returns one of the group's movers, or -1 if it has fewer.
INLINE int mover_of(const int members, Launch launch, LaunchRange range, int index) {
    const int most = members * GROUP_TEAMS >> range.team_bits, group = abs(launch.last_group - group_id()) - range.first_group;
    const int mover = range.first + group * most + index;
    return group >= 0 && index < most && mover < range.end ? mover : -1;
}

// Says whether any list that is read in step with this work-item's may have partners across the
// box. They must all take one loop, or their warp would run both in turn.
INLINE int any_near_face(const int members, Launch launch, LaunchRange range, IN(int) movers, int own) {
#ifndef WARP
    for (int list = 0; list < GROUP_TEAMS; list++)
        own |= movers[max(mover_of(members, launch, range, list * members), range.first)];
#endif
    return any_lane(own & NEAR_FACE);
}

// The entries that one request brings into the cache.
#define LINE_ENTRIES 16

#define ANY_FORM -1

// Each work-item takes its part of a list of the own species, and leaves its sums in local memory. only is
// the form of a pure system's one species, or of a solvent, or GENERAL for all pairs, or ANY_FORM.
INLINE void add_forces(const int members, const int sites, const int pure, const int only, const int energies, int own, LaunchRange range,
                       IN_SHARED float *shared, STEP_PARAMETERS) {
    const int team = local_id() / LANES, mover = mover_of(members, launch, range, (team >> range.team_bits) * members);
    const int index = (uint)max(mover, 0) / members, species_count = pure ? 1 : launch.species_count;
    const int line = (local_id() & (range.lanes - 1)) * LINE_ENTRIES;
    IN(uint) list = lists + (size_t)index * launch.capacity;
    int slots[BUNDLE] = {0}, length = 0;
    if (mover >= 0) { // nothing here waits for another
        if (line < launch.capacity)
            warm_cache(list + line);
#pragma unroll
        for (int a = 0; a < members; a++)
            slots[a] = a == 0 || mover + a < range.end ? movers[mover + a] : -1;
        length = ends[(index + 1) * species_count - 1];
    }
    // Lists that are clear of the box's faces save looking up the shifts.
    const int shifted = energies || any_near_face(members, launch, range, movers, slots[0]);
    slots[0] &= ~NEAR_FACE;
#pragma unroll 1
    for (int i = line + range.lanes * LINE_ENTRIES; i < length; i += range.lanes * LINE_ENTRIES)
        warm_cache(list + i);
    warm_cache(v + slots[0] + min(local_id() % LANES, sites - 1) * launch.slots);
    IN_SHARED float *sums = shared + local_id() % LANES * ROW + team;
#pragma unroll
    for (int value = 0; value < (energies ? ENERGIES + 2 : pure ? 0 : 3 * sites); value++)
        sums[value * VALUE] = 0.0f;

    const int any = only == ANY_FORM, solution = !pure && (only == SIMPLE || only == TWINS);
    for (int s = 0, next = 0; s < species_count; s++) {
        const int end = pure || mover < 0 ? length : ends[index * species_count + s];
        const int other_sites = pure ? sites : !solution ? setup->species[s].sites : s == launch.solvent ? 3 : 1;
        const int form = any ? setup->species[own].forms[s] : only;
        const FixedLaws fixed_laws = any ? ((const IN_GLOBAL FixedLaws *)laws)[own * species_count + s] : launch.laws;
#define ADD_PARTNERS(partner_sites, form, shifted, depth)                                                                      \
    add_partners(members, sites, partner_sites, form, shifted, pure, energies, energies ? 1 : depth, range, fixed_laws, slots, \
                 list + next, end - next, sums, STEP_ARGUMENTS)
        if (other_sites != sites)
            ADD_PARTNERS(4 - sites, solution ? DISSOLVED : GENERAL, 1, 1);
        else if ((solution && sites == 1) || (sites > 1 && form == GENERAL))
            ADD_PARTNERS(sites, GENERAL, 1, 1);
        else if (any && sites > 1 && form == TWINS)
            ADD_PARTNERS(3, TWINS, 1, MOLECULE_DEPTH);
        else if (any && sites == 1 && form == GENERAL && shifted)
            ADD_PARTNERS(1, GENERAL, 1, ATOM_DEPTH);
        else if (any && sites == 1 && form == GENERAL)
            ADD_PARTNERS(1, GENERAL, 0, ATOM_DEPTH);
        else if (shifted)
            ADD_PARTNERS(sites, any ? SIMPLE : only, 1, sites > 1 ? MOLECULE_DEPTH : ATOM_DEPTH);
        else
            ADD_PARTNERS(sites, any ? SIMPLE : only, 0, sites > 1 ? MOLECULE_DEPTH : ATOM_DEPTH);
        next = end;
    }
}

// Adds up some consecutive values over the work-items of a list.
INLINE void sum_lanes(const int values, LaunchRange range, const IN_SHARED float *first, int list, float *sums) {
#pragma unroll 1
    for (int team = list << range.team_bits; team < (list + 1) << range.team_bits; team++)
#pragma unroll
        for (int i = 0; i < values * LANES; i++)
            sums[i / LANES] += first[i * ROW + team];
}

// The first work-items move a unit each. A step that saves also writes the state
// before it to the snapshot. With energies, nothing moves: the forces go to f, and the
// result is the unit's Lennard-Jones, Coulomb and kinetic energy and squared force.
INLINE float4 move(const int members, const int sites, const int energies, IN(Species) species, LaunchRange range, const IN_SHARED float *shared,
                   STEP_PARAMETERS) {
    const int slots = launch.slots, mover = mover_of(members, launch, range, local_id()), list = local_id() / members, member = local_id() % members;
    float4 total = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    if (mover < 0)
        return total;
    const int slot = movers[mover] & ~NEAR_FACE;
    const float dt = setup->dt;
    float3 position[3], before[3], after[3];
    float kind[3], inverse_mass[3], sums[11] = {0.0f};
#pragma unroll
    for (int a = 0; a < sites; a++) {
        float4 site = x[a * slots + slot];
        position[a] = xyz(site);
        kind[a] = site.w;
        inverse_mass[a] = kinds[sites > 1 ? species->first_kind + a : as_int(site.w)].inverse_mass;
        before[a] = xyz(v[a * slots + slot]);
    }
    sum_lanes(3 * sites, range, shared + 3 * member * VALUE, list, sums);
#pragma unroll
    for (int a = 0; a < sites; a++) {
        float3 force = make_float3(sums[3 * a], sums[3 * a + 1], sums[3 * a + 2]);
        after[a] = before[a] + (dt * inverse_mass[a]) * force;
        total.w += dot(force, force);
        if (launch.saves)
            pack_site(species, snapshot, tags[slot].origin, a, position[a], before[a]);
        if (energies || setup->frozen)
            f[a * slots + slot] = with_w(force, 0.0f);
    }
    if (energies && member == 0) { // each pair is in two lists
        sum_lanes(2, range, shared + ENERGIES * VALUE, list, sums + 9);
        total.x = 0.5f * sums[9], total.y = 0.5f * sums[10];
    }
    if (setup->frozen)
        return total;
    if (sites == 3)
        settle(species, position, after, dt);
#pragma unroll
    for (int a = 0; a < sites; a++)
        if (energies) {
            total.z += 0.25f * (dot(before[a], before[a]) + dot(after[a], after[a])) / inverse_mass[a];
        } else {
            v[a * slots + slot] = with_w(after[a], 0.0f);
            next_x[a * slots + slot] = with_w(position[a] + dt * after[a], kind[a]);
        }
    const float speed2 = dot(after[0], after[0]);
    if (!energies && speed2 > species->ordinary_speed2)
        atomic_max(&status->top_speed2, as_int(speed2));
    return total;
}

// A pure system has one species. Its kernels need fewer registers.
INLINE float4 run_pure(const int members, const int sites, const int form, const int energies, IN_SHARED float *shared, STEP_PARAMETERS) {
    add_forces(members, sites, 1, form, energies, 0, launch.ranges[0], shared, STEP_ARGUMENTS);
    synchronize();
    return move(members, sites, energies, setup->species, launch.ranges[0], shared, STEP_ARGUMENTS);
}

// One launch serves all species, so that a few ions cost no launch of their own.
INLINE float4 run_mixture(const int form, const int energies, IN_SHARED float *shared, STEP_PARAMETERS) {
    const int solution = form == SIMPLE || form == TWINS;
    int own = 0;
    LaunchRange range = launch.ranges[0];
    while (mover_of(1, launch, range, 0) < 0 && !(solution && own == 1))
        own++, range = solution ? launch.ranges[1] : setup->species[own].ranges[launch.subset];
    IN(Species) species = &setup->species[own];
    const int loose = solution ? own != launch.solvent : species->sites == 1;
    if (loose)
        add_forces(1, 1, 0, form, energies, own, range, shared, STEP_ARGUMENTS);
    else
        add_forces(1, 3, 0, form, energies, own, range, shared, STEP_ARGUMENTS);
    synchronize();
    return loose ? move(1, 1, energies, species, range, shared, STEP_ARGUMENTS) : move(1, 3, energies, species, range, shared, STEP_ARGUMENTS);
}

// The numbers of groups, like the depths, were the fastest on an H200.
#define STEP_KERNEL(name, groups, sites, run)       \
    KERNEL_FOR(groups) void name(STEP_PARAMETERS) { \
        SHARED float shared[3 * sites * VALUE];     \
        run;                                        \
    }

STEP_KERNEL(step_simple_rigid, 4, 3, run_pure(1, 3, SIMPLE, 0, shared, STEP_ARGUMENTS))
STEP_KERNEL(step_simple_bundles, 6, BUNDLE, run_pure(BUNDLE, 1, SIMPLE, 0, shared, STEP_ARGUMENTS))
STEP_KERNEL(step_neutral_bundles, 6, BUNDLE, run_pure(BUNDLE, 1, NEUTRAL, 0, shared, STEP_ARGUMENTS))
STEP_KERNEL(step_general_bundles, 4, BUNDLE, run_pure(BUNDLE, 1, GENERAL, 0, shared, STEP_ARGUMENTS))
STEP_KERNEL(step_general_atoms, 7, 1, run_pure(1, 1, GENERAL, 0, shared, STEP_ARGUMENTS))
STEP_KERNEL(step_simple_solution, 4, 3, run_mixture(SIMPLE, 0, shared, STEP_ARGUMENTS))
STEP_KERNEL(step_twin_solution, 4, 3, run_mixture(TWINS, 0, shared, STEP_ARGUMENTS))
STEP_KERNEL(step_mixture, 4, 3, run_mixture(ANY_FORM, 0, shared, STEP_ARGUMENTS))

INLINE void write_totals(float4 total, IN_SHARED float4 *each, OUT(float4) totals) {
    each[local_id()] = total;
    synchronize();
    if (local_id() == 0) {
#pragma unroll 4
        for (int i = 1; i < BUNDLE * GROUP_TEAMS; i++)
            total.x += each[i].x, total.y += each[i].y, total.z += each[i].z, total.w += each[i].w;
        totals[group_id()] = total;
    }
}

#define EVALUATE_KERNEL(name, run)                   \
    KERNEL void name(STEP_PARAMETERS) {              \
        SHARED float shared[(ENERGIES + 2) * VALUE]; \
        SHARED float4 each[GROUP_SIZE];              \
        write_totals(run, each, totals);             \
    }

EVALUATE_KERNEL(evaluate_bundles, run_pure(BUNDLE, 1, GENERAL, 1, shared, STEP_ARGUMENTS))
EVALUATE_KERNEL(evaluate, run_mixture(GENERAL, 1, shared, STEP_ARGUMENTS))
