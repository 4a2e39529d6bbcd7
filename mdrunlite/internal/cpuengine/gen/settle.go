package main

// triple is a vector in space for each lane.
type triple = [3]value

// settler emits engine.Settle.Constrain, under the same names, for a molecule in
// each lane. It has far more live values than registers, and parks all triples.
type settler struct {
	*generator
	one, dt, perDt                       value
	ra, rb, rc, hydrogenShare, massRatio value
}

func (s settler) each(component func(c int) register) (t triple) {
	for c := range t {
		t[c] = s.park(component(c))
	}
	return t
}

func (s settler) minus(a, b triple) triple {
	return s.each(func(c int) register { return s.sub(a[c], b[c]) })
}

func (s settler) addScaled(a, b triple, scale value) triple {
	return s.each(func(c int) register { return s.addProduct(s.copyOf(a[c]), b[c], scale) })
}

func (s settler) cross(a, b triple) triple {
	return s.each(func(c int) register {
		p, q := (c+1)%3, (c+2)%3
		return s.subProduct(s.mul(a[p], b[q]), a[q], b[p])
	})
}

func (s settler) unit(a triple) triple {
	scale := s.div(s.one, s.sqrt(s.dot(a, a)))
	return s.each(func(c int) register { return s.mul(scale, a[c]) })
}

func (s settler) along(axis, a triple) value { return s.keep(s.dot(axis, a)) }

// cosine returns the cosine of an acute angle from its sine.
func (s settler) cosine(sine value) value {
	return s.keep(s.sqrt(s.subProduct(s.copyOf(s.one), sine, sine)))
}

func (s settler) constrain(x, v [3]triple) [3]triple {
	b0, c0 := s.minus(x[1], x[0]), s.minus(x[2], x[0])
	b1 := s.addScaled(b0, s.minus(v[1], v[0]), s.dt)
	c1 := s.addScaled(c0, s.minus(v[2], v[0]), s.dt)
	a1 := s.each(func(c int) register { return s.subProduct(s.zero(), s.add(b1[c], c1[c]), s.hydrogenShare) })
	b1 = s.each(func(c int) register { return s.add(b1[c], a1[c]) })
	c1 = s.each(func(c int) register { return s.add(c1[c], a1[c]) })

	ez := s.unit(s.cross(b0, c0))
	ex := s.unit(s.cross(a1, ez))
	ey := s.cross(ez, ex)
	b0x, b0y, c0x, c0y := s.along(ex, b0), s.along(ey, b0), s.along(ex, c0), s.along(ey, c0)
	b1x, b1y, c1x, c1y := s.along(ex, b1), s.along(ey, b1), s.along(ex, c1), s.along(ey, c1)

	sinPhi := s.keep(s.div(s.dot(ez, a1), s.ra))
	cosPhi := s.cosine(sinPhi)
	sinPsi := s.keep(s.div(s.dot(ez, s.minus(b1, c1)), s.mul(s.add(s.rc, s.rc), cosPhi)))
	c2x := s.keep(s.mul(s.rc, s.cosine(sinPsi))) // -b2x
	middle, tilt := s.subProduct(s.zero(), s.rb, cosPhi), s.mul(s.mul(s.rc, sinPsi), sinPhi)
	b2y, c2y := s.keep(s.sub(middle, tilt)), s.keep(s.add(middle, tilt))

	alpha := s.addProduct(s.addProduct(s.mul(s.sub(c0x, b0x), c2x), b0y, b2y), c0y, c2y)
	beta := s.addProduct(s.addProduct(s.mul(s.sub(b0y, c0y), c2x), b0x, b2y), c0x, c2y)
	gamma := s.subProduct(s.addProduct(s.subProduct(s.mul(b0x, b1y), b1x, b0y), c0x, c1y), c1x, c0y)
	norm := s.addProduct(s.mul(alpha, alpha), beta, beta)
	root := s.sqrt(s.subProduct(s.copyOf(norm), gamma, gamma))
	sin := s.keep(s.div(s.subProduct(s.mul(alpha, gamma), beta, root), norm))
	cos := s.cosine(sin)

	// kick turns a hydrogen's place in the plane into the change of its velocity.
	kick := func(x2, y2, x1, y1 value) triple {
		dx := s.mul(s.sub(s.subProduct(s.mul(x2, cos), y2, sin), x1), s.perDt)
		dy := s.mul(s.sub(s.addProduct(s.mul(x2, sin), y2, cos), y1), s.perDt)
		return s.each(func(c int) register { return s.addProduct(s.mul(dx, ex[c]), dy, ey[c]) })
	}
	db, dc := kick(s.sub(s.zero(), c2x), b2y, b1x, b1y), kick(c2x, c2y, c1x, c1y)
	return [3]triple{
		s.each(func(c int) register { return s.subProduct(s.copyOf(v[0][c]), s.add(db[c], dc[c]), s.massRatio) }),
		s.each(func(c int) register { return s.add(v[1][c], db[c]) }),
		s.each(func(c int) register { return s.add(v[2][c], dc[c]) }),
	}
}
