// engine.Settle.Constrain, under the same names.

INLINE float3 unit_vector(float3 v) { return rsqrt(dot(v, v)) * v; }

INLINE float cosine(float sine) { return sqrt(1.0f - sine * sine); }

INLINE void settle(IN(Species) s, const float3 *x, float3 *v, float dt) {
    float3 b0 = x[1] - x[0], c0 = x[2] - x[0];
    float3 b1 = b0 + dt * (v[1] - v[0]), c1 = c0 + dt * (v[2] - v[0]);
    float3 a1 = -s->hydrogen_share * (b1 + c1);
    b1 = b1 + a1;
    c1 = c1 + a1;

    float3 ez = unit_vector(cross(b0, c0)), ex = unit_vector(cross(a1, ez)), ey = cross(ez, ex);
    float b0x = dot(ex, b0), b0y = dot(ey, b0), c0x = dot(ex, c0), c0y = dot(ey, c0);
    float b1x = dot(ex, b1), b1y = dot(ey, b1), c1x = dot(ex, c1), c1y = dot(ey, c1);

    float sin_phi = dot(ez, a1) / s->ra, cos_phi = cosine(sin_phi);
    float sin_psi = dot(ez, b1 - c1) / (2.0f * s->rc * cos_phi);
    float b2x = -s->rc * cosine(sin_psi);
    float b2y = -s->rb * cos_phi - s->rc * sin_psi * sin_phi;
    float c2y = -s->rb * cos_phi + s->rc * sin_psi * sin_phi;

    float alpha = b2x * (b0x - c0x) + b0y * b2y + c0y * c2y;
    float beta = b2x * (c0y - b0y) + b0x * b2y + c0x * c2y;
    float gamma = b0x * b1y - b1x * b0y + c0x * c1y - c1x * c0y;
    float norm = alpha * alpha + beta * beta;
    float sine = (alpha * gamma - beta * sqrt(norm - gamma * gamma)) / norm, cos_theta = cosine(sine);

    float per_dt = 1.0f / dt;
    float3 db = per_dt * ((b2x * cos_theta - b2y * sine - b1x) * ex + (b2x * sine + b2y * cos_theta - b1y) * ey);
    float3 dc = per_dt * ((-b2x * cos_theta - c2y * sine - c1x) * ex + (c2y * cos_theta - b2x * sine - c1y) * ey);
    v[0] = v[0] - s->mass_ratio * (db + dc);
    v[1] = v[1] + db;
    v[2] = v[2] + dc;
}
