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
INLINE void add_forces(const int members, const int sites, const int pure, const int only, const int task, const int held, int own,
                       LaunchRange range, IN_SHARED float *shared, STEP_PARAMETERS) {
    const int energies = task == EVALUATE, team = local_id() / LANES, mover = mover_of(members, launch, range, (team >> range.team_bits) * members);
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
        length = (pure && launch.pruned ? kept : ends)[(index + 1) * species_count - 1];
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
        const int left = !pure && launch.pruned && mover >= 0 ? kept[index * species_count + s] : end - next;
        Pruned pruned = start_pruning(pruned_lists + (size_t)index * launch.capacity + next,
                                      (IN_SHARED int *)shared + COUNTS + 2 * (team >> range.team_bits) + s, range.lanes);
        const int other_sites = pure ? sites : !solution ? setup->species[s].sites : s == launch.solvent ? 3 : 1;
        const int form = any ? setup->species[own].forms[s] : only;
        const FixedLaws fixed_laws = any ? ((const IN_GLOBAL FixedLaws *)laws)[own * species_count + s] : launch.laws;
#define ADD_PARTNERS(partner_sites, form, shifted, depth)                                                                 \
    add_partners(members, sites, partner_sites, form, shifted, pure, task, held, energies ? 1 : depth, range, fixed_laws, \
                 slots, list + next, left, &pruned, sums, STEP_ARGUMENTS)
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
#ifdef WARP
        if (task == PRUNE && !line)
            *pruned.count = pruned.length;
#endif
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
INLINE float4 move(const int members, const int sites, const int task, IN(Species) species, LaunchRange range, const IN_SHARED float *shared,
                   STEP_PARAMETERS) {
    const int slots = launch.slots, mover = mover_of(members, launch, range, local_id()), list = local_id() / members, member = local_id() % members;
    float4 total = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    if (mover < 0)
        return total;
    const int energies = task == EVALUATE, slot = movers[mover] & ~NEAR_FACE;
    for (int s = 0; task == PRUNE && s < launch.species_count; s++)
        kept[mover * launch.species_count + s] = ((const IN_SHARED int *)shared)[COUNTS + 2 * list + s];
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
    float speed2 = dot(after[0], after[0]);
    if (sites == 3) { // pruning counts on the speeds of the outer sites, too
        const float outer2[2] = {dot(after[1], after[1]), dot(after[2], after[2])};
        speed2 = fmax(speed2, species->mass_ratio * fmax(outer2[0], outer2[1]));
        if (launch.is_last)
            atomic_add(&status->outer_kinetic, (uint)(0.5f + fmin(0.5f * (outer2[0] + outer2[1]) / inverse_mass[1], 1e4f)));
    }
    if (!energies && speed2 > species->ordinary_speed2)
        atomic_max(&status->top_speed2, as_int(speed2));
    return total;
}

// A pure system has one species. Its kernels need fewer registers.
INLINE float4 run_pure(const int members, const int sites, const int form, const int task, const int held, IN_SHARED float *shared, STEP_PARAMETERS) {
    add_forces(members, sites, 1, form, task, held, 0, launch.ranges[0], shared, STEP_ARGUMENTS);
    synchronize();
    return move(members, sites, task, setup->species, launch.ranges[0], shared, STEP_ARGUMENTS);
}

// One launch serves all species, so that a few ions cost no launch of their own.
INLINE float4 run_mixture(const int form, const int task, IN_SHARED float *shared, STEP_PARAMETERS) {
    const int solution = form == SIMPLE || form == TWINS;
    int own = 0;
    LaunchRange range = launch.ranges[0];
    while (mover_of(1, launch, range, 0) < 0 && !(solution && own == 1))
        own++, range = solution ? launch.ranges[1] : setup->species[own].ranges[launch.subset];
    IN(Species) species = &setup->species[own];
    const int loose = solution ? own != launch.solvent : species->sites == 1;
    if (loose)
        add_forces(1, 1, 0, form, task, 0, own, range, shared, STEP_ARGUMENTS);
    else
        add_forces(1, 3, 0, form, task, 0, own, range, shared, STEP_ARGUMENTS);
    synchronize();
    return loose ? move(1, 1, task, species, range, shared, STEP_ARGUMENTS) : move(1, 3, task, species, range, shared, STEP_ARGUMENTS);
}

INLINE void clear_counts(const int task, IN_SHARED float *shared) {
#ifndef WARP
    if (task == PRUNE) {
        if (local_id() < 2 * GROUP_TEAMS)
            ((IN_SHARED int *)shared)[COUNTS + local_id()] = 0;
        synchronize();
    }
#endif
}

// The numbers of groups, like the depths, were the fastest on an H200.
#define PURE_KERNEL(name, groups, members, sites, form, task, held)         \
    KERNEL_FOR(groups) void name(STEP_PARAMETERS) {                         \
        SHARED float shared[3 * members * sites * VALUE + 2 * GROUP_TEAMS]; \
        clear_counts(task, shared);                                         \
        run_pure(members, sites, form, task, held, shared, STEP_ARGUMENTS); \
    }

#define MIXTURE_KERNEL(name, form, task)                 \
    KERNEL void name(STEP_PARAMETERS) {                  \
        SHARED float shared[COUNTS + 2 * GROUP_TEAMS];   \
        clear_counts(task, shared);                      \
        run_mixture(form, task, shared, STEP_ARGUMENTS); \
    }

PURE_KERNEL(step_simple_rigid, 4, 1, 3, SIMPLE, STEP, 0)
PURE_KERNEL(prune_simple_rigid, 4, 1, 3, SIMPLE, PRUNE, 0)
PURE_KERNEL(step_simple_bundles, 6, BUNDLE, 1, SIMPLE, STEP, 0)
PURE_KERNEL(step_two_gases, 4, BUNDLE, 1, NEUTRAL, STEP, 2)
PURE_KERNEL(step_three_gases, 4, BUNDLE, 1, NEUTRAL, STEP, 3)
PURE_KERNEL(step_neutral_bundles, 6, BUNDLE, 1, NEUTRAL, STEP, 0)
PURE_KERNEL(step_salt, 4, BUNDLE, 1, GENERAL, STEP, 2)
PURE_KERNEL(step_general_bundles, 4, BUNDLE, 1, GENERAL, STEP, 0)
PURE_KERNEL(step_general_atoms, 7, 1, 1, GENERAL, STEP, 0)
MIXTURE_KERNEL(step_simple_solution, SIMPLE, STEP)
MIXTURE_KERNEL(prune_simple_solution, SIMPLE, PRUNE)
MIXTURE_KERNEL(step_twin_solution, TWINS, STEP)
MIXTURE_KERNEL(prune_twin_solution, TWINS, PRUNE)
MIXTURE_KERNEL(step_mixture, ANY_FORM, STEP)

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

EVALUATE_KERNEL(evaluate_bundles, run_pure(BUNDLE, 1, GENERAL, EVALUATE, 0, shared, STEP_ARGUMENTS))
EVALUATE_KERNEL(evaluate, run_mixture(GENERAL, EVALUATE, shared, STEP_ARGUMENTS))
