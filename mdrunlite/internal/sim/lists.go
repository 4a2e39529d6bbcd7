package sim

import (
	"math"
	"slices"
	"sort"

	"github.com/mpihw/mpihw/mdrunlite/internal/domain"
	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

const (
	// These are the errors, relative to the root mean square force, that pairs may
	// cause which came within the cut-off after the lists or the halo were made, or
	// the lists pruned. Together they stay well below 1e-4, and cause far less drift
	// than GROMACS's default tolerance.
	listError, haloError = 5e-5, 2.5e-5
	// listTravel is how far, in nm along one axis, the fastest species moves in
	// a list's life. Longer-lived lists save searches but hold more idle pairs.
	listTravel   = 0.016
	maxListSteps = 50
	// pruneTravel is the same for the fastest site, between two prunings.
	pruneTravel = 0.01

	// A run may heat up between reviews, so lists never count on less than this.
	leastTemperature = 300
	// Forces outside this range, in kJ/mol/nm, come from a perfect lattice or
	// from clashes, and will not last.
	leastForce, greatestForce = 1, 600
	// In a system of fewer than manyAtoms, a single missed pair can be many times the
	// mean error. So the mean must be smaller.
	manyAtoms = 5000
	// outerMargin is how much hotter than planned the molecules' outer sites may be
	// before pruned steps are taken back.
	outerMargin = 1.1
	// liquidDensity, in units per nm^3, is assumed where the box has empty parts.
	liquidDensity = 33.5
	// hopelessTravel, in nm per step, is a speed that no potential can follow.
	hopelessTravel = 0.05

	// fastListBuffer and fastHaloBuffer, in nm, are the most that is spent on
	// units far above thermal speed. Beyond that, lists and halos live shorter.
	fastListBuffer, fastHaloBuffer = 0.12, 0.3
)

// schedule says how long lists and halos live, and how much wider than the
// reach of the units they must be for that.
type schedule struct {
	ListSteps, HaloSteps   int
	ListBuffer, HaloBuffer float64
	engine.Pruning
	// SpeedLimit is the highest speed of a centre for which the schedule holds.
	SpeedLimit float64
	// OuterLimit is the highest temperature of the molecules' outer sites for which its pruning holds.
	OuterLimit float64
}

// allowing returns a schedule that holds up to some speed. Above the speed limit
// statistics say nothing, so it misses no pair even if both fly head-on.
func (p schedule) allowing(speed, dt float64) schedule {
	if speed <= p.SpeedLimit {
		return p
	}
	p.Pruning = engine.Pruning{}
	approach := 2 * speed * dt // in a step
	life := func(buffer float64, most int) int { return int(min(1+buffer/approach, float64(most))) }
	p.ListSteps = life(fastListBuffer, p.ListSteps)
	p.HaloSteps = life(fastHaloBuffer, p.HaloSteps) / p.ListSteps * p.ListSteps
	if p.HaloSteps == 1 {
		return schedule{ListSteps: 1, HaloSteps: 1, SpeedLimit: math.Inf(1)}
	}
	p.ListBuffer = max(p.ListBuffer, approach*float64(p.ListSteps-1))
	p.HaloBuffer = max(p.HaloBuffer, approach*float64(p.HaloSteps-1))
	p.SpeedLimit = speed
	return p
}

// scheduler estimates the error that a buffer leaves.
//
// It takes centres to fly freely at thermal speeds, which overstates how far
// they get in a liquid, and the other sites of a molecule to point anywhere.
type scheduler struct {
	model *engine.Model
	// faceArea is the area of the domains' faces per volume.
	faceArea float64
	// sites has those of each species, of which the first is the centre.
	sites [][]site
	pairs []sitePair
	// molecules counts the rigid ones, whose outer sites have at most outerPerKelvin of kinetic energy.
	molecules, outerPerKelvin float64
}

// site stands for one site of a rigid species, or for all loose atoms.
type site struct {
	species  int
	isCentre bool
	// mobility, times kT, is at least the variance of its speed along an axis.
	mobility float64
	charge2  float64         // the mean square
	types    map[int]float64 // the share of each
}

// sitePair has the force f0 + f1 d at a depth d inside the cut-off.
type sitePair struct {
	a, b   site
	f0, f1 float64
}

func newScheduler(m *engine.Model, layout *domain.Layout) *scheduler {
	s := &scheduler{model: m}
	for d, height := range m.Heights() {
		faces := 2 * float64(layout.Borders.Grid()[d])
		if faces > 2 { // borders crowd where the atoms do
			faces *= layout.Crowding[d]
		}
		s.faceArea += faces / height
	}
	for i, species := range m.Species {
		own := make([]site, species.Sites)
		for k := range own {
			own[k] = site{species: i, isCentre: k == 0, types: map[int]float64{}}
		}
		for _, b := range m.Blocks {
			if b.Species != i {
				continue
			}
			share := float64(b.Atoms/b.Kinds) / float64(species.Count)
			for k, kind := range m.Kinds[b.FirstKind:][:b.Kinds] {
				site := &own[k%species.Sites]
				site.charge2 += share * kind.Charge * kind.Charge
				site.types[kind.Type] += share
				site.mobility = max(site.mobility, kind.InverseMass())
			}
		}
		if species.Sites > 1 {
			// A rigid molecule has 3 kT. Its centre has at least its share of the 1.5 kT
			// of translation, and the other two sites have the rest between them.
			kinds := m.Kinds[species.FirstKind:]
			share := kinds[0].Mass / (kinds[0].Mass + 2*kinds[1].Mass)
			own[1].mobility, own[2].mobility = own[1].mobility*(1-share/2), own[2].mobility*(1-share/2)
			s.molecules += float64(species.Count)
			s.outerPerKelvin += float64(species.Count) * 3 * system.Boltzmann * (1 - share/2)
		}
		s.sites = append(s.sites, own)
	}
	sites := slices.Concat(s.sites...)
	for _, a := range sites {
		for _, b := range sites {
			s.pairs = append(s.pairs, newSitePair(m, a, b))
		}
	}
	return s
}

func newSitePair(m *engine.Model, a, b site) sitePair {
	rc := m.Cutoff
	var lj0, lj1 float64 // mean squares
	for ta, shareA := range a.types {
		for tb, shareB := range b.types {
			c6, c12 := m.LJ[ta][tb].C6*math.Pow(rc, -7), m.LJ[ta][tb].C12*math.Pow(rc, -13)
			force, slope := 12*c12-6*c6, (156*c12-42*c6)/rc
			lj0 += shareA * shareB * force * force
			lj1 += shareA * shareB * slope * slope
		}
	}
	k, _ := m.ReactionField()
	q := system.CoulombConstant * math.Sqrt(a.charge2*b.charge2)
	return sitePair{
		a: a, b: b,
		f0: q*math.Abs(1/(rc*rc)-2*k*rc) + math.Sqrt(lj0),
		f1: q*(2/(rc*rc*rc)+2*k) + math.Sqrt(lj1),
	}
}

// outerTemperature returns that of the molecules' outer sites, from their kinetic
// energy. It takes off what chance may add where molecules are few.
func (s *scheduler) outerTemperature(kinetic float64) float64 {
	if s.molecules == 0 {
		return 0
	}
	return kinetic / s.outerPerKelvin / (1 + 1.5/math.Sqrt(s.molecules))
}

// plan returns the schedule for a temperature and a root mean square force,
// with halos that live at most limit steps. It has no steps if none will do.
func (s *scheduler) plan(temperature, force float64, limit int, engines []engine.Traits) schedule {
	temperature = max(temperature, leastTemperature)
	// A step along one axis has this standard deviation, at a mobility of 1.
	stride := math.Sqrt(system.Boltzmann*temperature) * s.model.Dt
	var travel, siteTravel float64
	for _, sites := range s.sites {
		travel = max(travel, stride*math.Sqrt(sites[0].mobility))
		siteTravel = max(siteTravel, travel, stride*math.Sqrt(sites[len(sites)-1].mobility))
	}
	if !(travel < hopelessTravel) {
		return schedule{}
	}
	// At this many standard deviations, Maxwell's distribution leaves about one
	// chance in 2,000 that any unit is faster.
	deviations := math.Sqrt(2*math.Log(float64(s.model.Units())) + 19)
	p := schedule{SpeedLimit: deviations * travel / s.model.Dt, OuterLimit: outerMargin * temperature}
	force = min(max(force, leastForce), greatestForce)
	force *= math.Sqrt(min(float64(s.model.Atoms())/manyAtoms, 1))
	leastBuffer := func(left omission, tolerance float64, steps int) float64 {
		const grain, grains = 0.002, 1000 // nm
		return grain * float64(sort.Search(grains, func(n int) bool {
			return s.missedForce(left, stride*float64(steps-1), grain*float64(n)) <= tolerance*force
		}))
	}

	p.ListSteps = min(max(int(min(listTravel/travel, maxListSteps)), 1), limit)
	tolerance := listError
	pruneSteps := int(min(pruneTravel/siteTravel, float64(p.ListSteps)))
	// Only engines that prune watch how fast molecules spin, and a halo holds other ranks' molecules.
	if pruneSteps > 1 && !slices.ContainsFunc(engines, func(t engine.Traits) bool { return !t.Prunes }) {
		tolerance /= 2 // lists and pruning share it
		p.Pruning = engine.Pruning{PruneSteps: pruneSteps, PruneBuffer: leastBuffer(byPruning, tolerance, pruneSteps)}
		p.ListSteps = pruneSteps * (min(p.ListSteps+pruneSteps/2, maxListSteps, limit) / pruneSteps)
	}
	p.HaloSteps = p.ListSteps * min(listsPerHalo(engines), limit/p.ListSteps)
	p.ListBuffer, p.HaloBuffer = leastBuffer(byList, tolerance, p.ListSteps), leastBuffer(byHalo, haloError, p.HaloSteps)
	return p
}

// listsPerHalo returns the number of lists between migrations. A halo that lives longer
// must be wider, and so costs more at every step, though little where it is only images.
func listsPerHalo(engines []engine.Traits) int {
	switch {
	case slices.ContainsFunc(engines, func(t engine.Traits) bool { return t.TakesTurns }):
		return 10 // each of a migration's waits costs every rank a turn
	case len(engines) == 1 || slices.ContainsFunc(engines, func(t engine.Traits) bool { return t.Resident }):
		return 5
	}
	return 3
}

// omission is a way in which pairs are left out.
type omission int

const (
	// byList leaves out the units beyond a sphere, which takes one integral of the
	// squared force over depth.
	byList omission = iota
	// byHalo leaves out those beyond a plane, which takes two more: over the directions,
	// and over the other unit's distance to its face.
	byHalo
	// byPruning leaves out at most the sites beyond a sphere.
	byPruning
)

// missedForce returns the root mean square force on an atom from the pairs that are
// left out, once a site with a mobility of 1 has moved by some standard deviation.
func (s *scheduler) missedForce(left omission, moved, buffer float64) float64 {
	if moved == 0 {
		return 0
	}
	m := s.model
	units := float64(m.Units())
	density := max(units/m.Volume(), liquidDensity)

	sum := 0.0
	for _, p := range s.pairs {
		radius, mobility := m.Cutoff+buffer, 0.0
		var arms []float64
		for _, site := range []site{p.a, p.b} {
			if left == byPruning {
				mobility += site.mobility
				continue
			}
			arm := m.Species[site.species].Radius
			radius, mobility = radius+arm, mobility+s.sites[site.species][0].mobility
			if !site.isCentre {
				arms = append(arms, arm)
			}
		}
		measure, integrals := 4*math.Pi*radius*radius, 1
		if left == byHalo {
			radius = m.MaxReach() + buffer
			measure, integrals = 2*math.Pi*radius*s.faceArea, 3
		}
		moment := func(n int) float64 { return depthMoment(integrals+n, radius-m.Cutoff, moved*math.Sqrt(mobility), arms) }
		partners := density * float64(m.Species[p.b.species].Count) / units
		sum += float64(m.Species[p.a.species].Count) * partners * measure *
			(p.f0*p.f0*moment(0) + 2*p.f0*p.f1*moment(1) + 2*p.f1*p.f1*moment(2))
	}
	return math.Sqrt(max(sum, 0) / float64(m.Atoms()))
}

// depthMoment returns the mean of max(d, 0)^n / n!, where d is a normal variable
// with the given spread, less gap, plus for each arm its projection on an axis.
func depthMoment(n int, gap, spread float64, arms []float64) float64 {
	if len(arms) > 0 {
		// The projection is uniform, and each moment is the integral of the one before.
		arm, rest := arms[0], arms[1:]
		return (depthMoment(n+1, gap-arm, spread, rest) - depthMoment(n+1, gap+arm, spread, rest)) / (2 * arm)
	}
	x := gap / spread
	previous, moment := math.Exp(-x*x/2)/math.Sqrt(2*math.Pi), math.Erfc(x/math.Sqrt2)/2
	for k := 1; k <= n; k++ {
		previous, moment = moment, (previous-x*moment)/float64(k)
	}
	return moment * math.Pow(spread, float64(n))
}
