// What the host and the kernels share. data.go has the same types.
//
// Each unit, at home or remote, has a slot. Slots are sorted by species and then
// by cell at every search. Positions, velocities and forces are arrays of float4,
// indexed by site * slots + slot; a position's w holds the bits of its kind.
// A unit's origin is its slot before the first search: within a species, the home
// units in the order of the snapshot, and then the remote ones.

#define MAX_SPECIES 16

// A list's entries are dealt out to teams of this many work-items. One team is enough,
// unless the device would stand partly idle.
#define LANES 8
#define GROUP_TEAMS (GROUP_SIZE / LANES)

// For a loose atom, fetching a partner costs more than the pair does. So where a system has
// only such atoms, and no exclusions, a bundle of consecutive ones shares a list. That
// has the partners of any member, and the members themselves.
#define BUNDLE 4

// A list entry is, from the lowest bit up, the shift of an image, its slot, and
// whether it is excluded.
#define SHIFT_BITS 5
#define NO_SHIFT 13
#define EXCLUDED 0x80000000u

// Roles of a unit. A remote one has none.
#define INTERIOR 1
#define EXPORTED 2

// Steps and lists count only the home units, which are called movers. They are sorted
// like the slots, but within a species the exported ones come first. The array of
// movers has their slots, plus this for the first of a list that has partners across the box.
#define NEAR_FACE 0x40000000

// The movers of a species that a launch takes, and its first work-group there.
typedef struct {
    int first, end, first_group;
    int team_bits, lanes; // 1 << team_bits teams share a list, and have so many lanes
} LaunchRange;

// The forms in which two species meet.
#define GENERAL 0 // charges and types are looked up for each pair
#define TWINS 1   // molecules whose outer sites are alike, with Lennard-Jones between all sites
#define SIMPLE 2  // such molecules with it between their centres alone, or uncharged atoms of one type
#define NEUTRAL 3 // bundles without charges
// A solution is one species of TWINS or SIMPLE molecules, and fewer loose atoms. The two meet in
// this form, by a table of each kind's laws with the solvent's centre and with its outer sites.
#define DISSOLVED 4

typedef struct {
    int first, count; // slots
    int home;         // how many of them are this rank's
    int first_in_snapshot;  // where its packet starts in the snapshot, in words
    LaunchRange ranges[3];  // all movers, the early ones and the late ones
    int sites, first_kind;
    int excludes; // whether any of its units is excluded from another
    int forms[MAX_SPECIES]; // in which it meets each species
    float radius;
    float ra, rb, rc, hydrogen_share, mass_ratio;
    float ordinary_speed2; // squared speeds up to this are not reported
} Species;

typedef struct {
    float4 shifts[27];
    // A position's product with xyz, plus w, is its coordinate in cells.
    float4 to_cells[3];
    Species species[MAX_SPECIES];
    int cells[3], periodic[3];
    float cells_per_nm[3];
    // A row is the cells along the first box vector. These say how wide one is along
    // the other two, and by how many cells a step to the next slides it along x.
    float row_nm[2], row_slide[2];
    float row_slant; // 1 / (1 + the cosine between the normals of a row's faces)
    float cells_per_x;
    int species_count, slots, movers, type_count;
    int bin_sets; // 1, or 3 where movers are not the same as slots
    int capacity; // of a list
    int frozen;
    float cutoff, buffer, dt;
    float pruning_radius;
    float field_k, field_c, lj_shift;
} Setup;

// How two sites interact: the product of their charges, that times 2 k, 6 C6 and 12 C12.
typedef struct __attribute__((aligned(16))) {
    float charges, field, c6, c12;
} Law;

// The laws between two species that are TWINS or SIMPLE, by whether the first one's site is an outer
// one, and whether the second one's is. It saves an operation if a law's first term has the factor 1.
// So each is divided by that factor, which c12 then holds, and its forces are summed apart.
typedef struct {
    Law of[4];
} FixedLaws;

// What a step takes by value, where it costs neither a register nor a wait.
typedef struct {
    FixedLaws laws; // of the solvent with itself
    LaunchRange ranges[2]; // of the first two species
    int solvent; // the first species of molecules, or else 0
    int subset, saves;
    int last_group; // if not 0, groups go back from this one, as the last step left its lists in the cache
    int species_count, slots, capacity;
    float cutoff2;
    int pruned; // whether the lists are, so that kept has the length of each species' part
    int is_last; // whether the host waits for this step
} Launch;

typedef struct __attribute__((aligned(16))) {
    float charge; // times the root of the Coulomb constant
    int type;
    float inverse_mass;
    int first_exclusion; // the next kind's is the end
} Kind;

// A run of equal molecules in input order.
typedef struct {
    int first_atom, first_kind, kinds;
} Block;

typedef struct {
    int origin, id, kind, role;
} Tag;

// What the host reads after each search.
typedef struct {
    int blown_up, longest_list;
    int top_speed2; // the bits of a float, which order as it does
    uint outer_kinetic; // a running sum over last steps, in whole kJ/mol so that its order does not matter
} Status;

// A unit is in a zone if its products with the three normals are all from lo up to
// hi, or, for an outer zone, if they are not.
typedef struct {
    float4 normals[3];
    float4 lo, hi, shift;
    int outer, unused[3];
} Zone;

// The part of a halo that is of one species, and goes to one zone or comes from one rank.
typedef struct {
    float4 shift;
    // Where its floats lie in even steps and in odd ones. That may be another rank's
    // memory, or the host's. 0 stands for their place in the kernel's buffer.
    ulong address[2];
    int first, end; // among all the halo's floats
    int sites, first_origin, first_listed;
    int unused[3];
} Piece;
