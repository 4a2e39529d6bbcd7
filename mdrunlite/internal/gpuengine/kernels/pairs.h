// The forces on a list's owner from its partners of one species.

// The sites of a molecule, or the members of a bundle.
#define MAX_SITES 4

// The work-items' sums meet in local memory: each site's force and the two energies, with a
// row for every lane. The rows' padding keeps a warp's accesses in different banks.
#define ROW (GROUP_TEAMS + 4)
#define VALUE (LANES * ROW)
#define ENERGIES (3 * MAX_SITES)
// A step that prunes has no energies there, but a count for each list and each of at most two species.
#define COUNTS (9 * VALUE)

#define STEP_PARAMETERS                                                                                                          \
    IN(Setup) setup, IN(Kind) kinds, IN(float2) table, IN(Law) laws, IN(Tag) tags, IN(int) movers, IN(uint) lists, IN(int) ends, \
        OUT(uint) pruned_lists, OUT(int) kept, IN(float4) x, OUT(float4) next_x, OUT(float4) v, OUT(float4) f,                   \
        OUT(float4) totals, OUT(float) snapshot, OUT(Status) status, Launch launch
#define STEP_ARGUMENTS setup, kinds, table, laws, tags, movers, lists, ends, pruned_lists, kept, x, next_x, v, f, totals, snapshot, status, launch

// What a list entry leads to.
typedef struct {
    uint entry;
    float4 shift, sites[3];
} Partner;

INLINE void fetch(const int partner_sites, const int excludes, const int shifted, IN(Setup) setup, IN(float4) x, int slots, uint entry, Partner *p) {
    uint shift = shift_of(entry);
    keep_whole(shift, "r");
    p->entry = entry;
    if (shifted)
        p->shift = setup->shifts[shift];
    const int slot = (excludes ? entry & ~EXCLUDED : entry) >> SHIFT_BITS;
#pragma unroll
    for (int b = 0; b < 3; b++)
        if (b < partner_sites)
            p->sites[b] = (x + slot)[b * slots];
}

// Returns the force over the distance, for sites with or without each kind of force.
INLINE float force_over_r(const int coulomb, const int lj, Law law, float r2, float inverse) {
    if (!coulomb) {
        const float inverse2 = 1.0f / r2, inverse4 = inverse2 * inverse2;
        return (law.c12 * inverse4 * inverse2 - law.c6) * (inverse4 * inverse4);
    }
    const float inverse2 = inverse * inverse, inverse3 = inverse2 * inverse;
    if (!lj) // the charges are the law's factor
        return inverse2 * inverse - law.field;
    return ((law.c12 * inverse3 * inverse3 - law.c6) * (inverse3 * inverse2) + law.charges) * inverse3 - law.field;
}

INLINE void add_energies(IN(Setup) setup, Law law, float r2, float inverse, int excluded, IN_SHARED float *sums) {
    const float inverse2 = inverse * inverse, inverse6 = inverse2 * inverse2 * inverse2, shift = setup->lj_shift;
    if (!excluded)
        sums[ENERGIES * VALUE] += (inverse6 - shift) * (law.c12 * (1.0f / 12.0f) * (inverse6 + shift) - law.c6 * (1.0f / 6.0f));
    sums[(ENERGIES + 1) * VALUE] += law.charges * (inverse + setup->field_k * r2 - setup->field_c);
}

// What a launch does besides the forces.
#define STEP 0
#define PRUNE 1
#define EVALUATE 2

// Bundles of up to so many kinds, or two with charges, hold their terms in registers.
#define MAX_HELD 3

// Takes this work-item's share of the left entries of a list, and adds to its sums, or in a pure system sets
// them. A bundle's missing member has the slot -1, and is put far from all. held is the number of such kinds, or 0.
// The parameters that are marked const are known to the compiler, so each use compiles to a loop of its own.
//
// There are too few work-items to hide the wait for memory. So each has the partners of a round on their way,
// as many as depth says, and the entries of the next round. A warp's lanes take all rounds together, with or
// without an entry: only then does CUDA's compiler keep the launch's laws in the registers that they share.
INLINE void add_partners(const int members, const int sites, const int partner_sites, const int form, const int shifted, const int pure,
                         const int task, const int held, const int depth, LaunchRange range, FixedLaws fixed_laws, const int *slots,
                         IN(uint) list, int left, Pruned *pruned, IN_SHARED float *sums, STEP_PARAMETERS) {
    const int energies = task == EVALUATE, fixed = form == TWINS || form == SIMPLE, excludes = form == GENERAL && members * sites == 1;
    const int first = (local_id() & (range.lanes - LANES)) * depth + local_id() % LANES, stride = depth * range.lanes;
    list += first, left -= first;
    if (!pure && !any_lane(left > 0))
        return;
    uint entries[ATOM_DEPTH];
    Partner partners[ATOM_DEPTH];
#pragma unroll
    for (int k = 0; k < depth; k++) {
        entries[k] = k * LANES < left ? list[k * LANES] : NO_SHIFT;
        fetch(partner_sites, excludes, shifted, setup, x, launch.slots, entries[k], &partners[k]);
        if (stride + k * LANES < left)
            entries[k] = list[stride + k * LANES];
    }
    list += left; // entries count back from the end, which spares a comparison its sum
    keep_whole(list, "l");

    float3 own[MAX_SITES], forces[MAX_SITES][2]; // a molecule's outer sites count from its centre
    float charges[MAX_SITES];
    const IN_GLOBAL float2 *rows[MAX_SITES];
    Law own_laws[2];
    float2 held_lj[MAX_SITES][MAX_HELD];
#pragma unroll
    for (int a = 0; a < members * sites; a++) {
        const float4 site = x[members > 1 ? max(slots[a], 0) : slots[0] + a * launch.slots];
        const Kind kind = kinds[as_int(site.w)];
        own[a] = sites > 1 && a > 0 ? xyz(site) - own[0] : xyz(site);
        if (sites > 1) {
            keep_whole(own[a].x, "f");
            keep_whole(own[a].y, "f");
            keep_whole(own[a].z, "f");
        }
        if (members > 1 && a > 0 && slots[a] < 0)
            own[a].x = 1e15f;
        forces[a][0] = forces[a][1] = make_float3(0.0f, 0.0f, 0.0f);
        charges[a] = kind.charge, rows[a] = table + kind.type * setup->type_count;
        if (!held && (form == GENERAL || form == NEUTRAL))
            keep_whole(rows[a], "l");
#pragma unroll
        for (int k = 0; k < held; k++)
            held_lj[a][k] = rows[a][kinds[k].type];
        if (form == DISSOLVED && sites == 1)
            own_laws[0] = laws[2 * as_int(site.w)], own_laws[1] = laws[2 * as_int(site.w) + 1];
    }
    const float two_k = 2.0f * setup->field_k, pruning_radius2 = setup->pruning_radius * setup->pruning_radius;
    const float held_charges[2] = {kinds[0].charge, kinds[1].charge};

#pragma unroll 1
    for (int ahead = 2 * stride - left; any_lane(left > 0); left -= stride, ahead += stride) {
        keep_whole(ahead, "r");
        const IN_GLOBAL uint *next = list + ahead;
        keep_whole(next, "l");
#pragma unroll
        for (int k = 0; k < depth; k++) {
            uint cutoff2 = k * LANES < left ? as_uint(launch.cutoff2) : 0; // floats order as their bits do
            keep_whole(cutoff2, "r");
            const Partner partner = partners[k];
            const int excluded = excludes && partner.entry >= EXCLUDED;
            uint nearest = ~0u;
            const float3 from = shifted ? own[0] - xyz(partner.shift) : own[0];
#pragma unroll
            for (int b = 0; b < 3; b++) {
                if (b >= partner_sites)
                    break;
                const float3 place = xyz(partner.sites[b]), image = shifted ? place + xyz(partner.shift) : place, to_centre = from - place;
#pragma unroll
                for (int a = 0; a < members * sites; a++) {
                    const int which = sites > 1 ? 2 * (a > 0) + (b > 0) : 0, partner_kind = as_int(partner.sites[b].w);
                    Law law = fixed_laws.of[which];
                    law.c12 = 1.0f;
                    if (form == DISSOLVED) {
                        law = sites == 1 ? own_laws[b > 0] : (laws + 2 * partner_kind)[a > 0];
                    } else if (!fixed) {
                        const float charge = !held ? kinds[partner_kind].charge : partner_kind ? held_charges[1] : held_charges[0];
                        float2 lj = held ? held_lj[a][0] : read_only(rows[a] + kinds[partner_kind].type);
#pragma unroll
                        for (int k = 1; k < held; k++)
                            lj = partner_kind == k ? held_lj[a][k] : lj;
                        law.charges = charges[a] * charge, law.field = charges[a] * two_k * charge, law.c6 = lj.x, law.c12 = lj.y;
                    }
                    const float3 d = members > 1 ? own[a] - image : a == 0 ? to_centre : to_centre + own[a];
                    // At no cost, a member's distance to itself comes out negative, which as bits is beyond the cut-off.
                    // With energies it is told by its slot, so that two atoms in one place give no finite result.
                    const float r2 = members > 1 && !energies ? d.x * d.x + (d.y * d.y + (d.z * d.z - 1e-30f)) : dot(d, d);
                    const int itself = members > 1 && energies && partner.entry == ((uint)slots[a] << SHIFT_BITS | NO_SHIFT);
                    const int near = !itself & (as_uint(r2) < cutoff2);
                    const float inverse = excluded ? 0.0f : rsqrt(r2);
                    add_if(near, &forces[a][fixed && b > 0],
                           force_over_r(form < SIMPLE || sites + partner_sites > 2, form != SIMPLE || which == 0, law, r2, inverse), d);
                    nearest = min(nearest, as_uint(r2));
                    if (energies && near)
                        add_energies(setup, law, r2, inverse, excluded, sums);
                }
            }
            if (task == PRUNE)
                keep_if((k * LANES < left) & (nearest < as_uint(pruning_radius2)), partner.entry, pruned);
            fetch(partner_sites, excludes, shifted, setup, x, launch.slots, entries[k], &partners[k]);
            if (ahead < -k * LANES)
                entries[k] = read_only(next + k * LANES);
        }
    }
#pragma unroll
    for (int a = 0; a < members * sites; a++) {
        const int which = sites > 1 ? 2 * (a > 0) : 0;
        float3 force = fixed ? fixed_laws.of[which].c12 * forces[a][0] : forces[a][0];
        if (fixed && sites > 1)
            force = force + fixed_laws.of[which + 1].c12 * forces[a][1];
        IN_SHARED float *sum = sums + 3 * a * VALUE;
        if (!pure)
            force = force + make_float3(sum[0], sum[VALUE], sum[2 * VALUE]);
        sum[0] = force.x, sum[VALUE] = force.y, sum[2 * VALUE] = force.z;
    }
}
