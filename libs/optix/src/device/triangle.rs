//! The watertight test of Woop, Benthin and Wald (2013).
//!
//! Vertices are sheared so that the ray runs along z through (0, 0). Two triangles then compute the
//! same number, with opposite signs, for the edge that they share. So a ray hits exactly one.

use std::array::from_fn;

use kernel_builder::{Val, when};
use library_common::Type::{F32, I32};

use super::Plan;
use super::motion::Key;
use super::traverse::Candidate;
use super::words::{Bits, Vec3, apply, int, lerp, load, load_one, set_all};
use crate::abi::{geometry_flag, instance_flag, ray_flag};
use crate::layout::{Triangle, hit_kind};

const ROW_BYTES: u32 = 16;

/// What the test needs of a ray. Its axes are rotated so that the last is the longest.
pub struct Shear {
    /// The offset of each axis's row in a triangle.
    rows: [Val; 3],
    origin: [Val; 3],
    /// The slopes of x and y, and the inverse of the direction's z.
    factors: [Val; 3],
}

/// Whether all have one sign, and none is 0.
fn agree([a, b, c]: [Val; 3]) -> Val {
    a.min(b).min(c).gt(0) | a.max(b).max(c).lt(0)
}

impl Shear {
    pub fn new() -> Self {
        let zeros = |ty| from_fn(|_| Val::zero(ty).variable());
        Self { rows: zeros(I32), origin: zeros(F32), factors: zeros(F32) }
    }

    pub fn prepare(&self, origin: Vec3, direction: Vec3) {
        let [x, y, z] = direction.0.map(Val::abs);
        let (is_x, is_y) = (x.gt(y.max(z)), y.gt(z));
        let rotate = |it: [Val; 3]| -> [Val; 3] {
            from_fn(|i| is_x.select(it[(i + 1) % 3], is_y.select(it[(i + 2) % 3], it[i])))
        };
        set_all(self.rows, rotate([0, 1, 2].map(|axis| int(axis * ROW_BYTES))));
        set_all(self.origin, rotate(origin.0));
        let [x, y, z] = rotate(direction.0);
        let inverse = z.inverse();
        set_all(self.factors, [x * inverse, y * inverse, inverse]);
    }

    /// The coordinates of the vertices, by axis.
    fn load(&self, triangle: Val) -> [[Val; 3]; 3] {
        self.rows.map(|row| Vec3::of(&load::<4>(F32, triangle + row.widen(), 0)).0)
    }

    /// `motion` is the time's key, and whether this triangle moves.
    pub fn intersect(
        &self,
        plan: &Plan,
        triangle: Val,
        motion: Option<(Key, Val)>,
        instance_flags: Val,
        offer: impl FnOnce(Candidate),
    ) {
        let first = motion.map_or(triangle, |(key, _)| key.address::<Triangle>(triangle));
        let rows = self.load(first);
        if let Some((key, moves)) = motion {
            when(moves, || {
                for (from, to) in rows.into_iter().zip(self.load(first + size_of::<Triangle>())) {
                    set_all(from, from_fn(|i| lerp(from[i], to[i], key.fraction)));
                }
            });
        }
        let [x, y, z]: [_; 3] = from_fn(|axis| rows[axis].map(|it| it - self.origin[axis]));
        let [x, y] = [(x, self.factors[0]), (y, self.factors[1])]
            .map(|(row, slope)| -> [Val; 3] { from_fn(|i| (-slope).fma(z[i], row[i])) });

        // A vertex's weight comes from the opposite edge. Fusing a product into the difference would
        // break the symmetry, and `.rn` forbids that.
        let ends = |vertex: usize| ((vertex + 1) % 3, (vertex + 2) % 3);
        let products: [_; 3] = from_fn(|vertex| {
            let (p, q) = ends(vertex);
            [[x[p], y[q]], [y[p], x[q]]].map(|[a, b]| a * b)
        });
        let weights = products.map(|pair| apply("sub.rn.f32", &pair));
        let [a, b, c] = weights;
        when(a.min(b).min(c).ge(0) | a.max(b).max(c).le(0), || {
            let is_inside = agree(weights).variable();
            when(!is_inside, || {
                let signs = from_fn(|vertex| {
                    let ((p, q), [left, right]) = (ends(vertex), products[vertex]);
                    let or = |first: Val, second| first.eq(0).select(second, first);
                    // Products that rounded alike may differ. If not, the ray is on the edge, and is
                    // taken to be a little along x, and far less along y.
                    let exact = x[p].fma(y[q], -left) - y[p].fma(x[q], -right);
                    weights[vertex].set(or(weights[vertex], exact));
                    or(weights[vertex], or(y[p] - y[q], x[q] - x[p]))
                });
                is_inside.set(agree(signs));
            });
            let scale = (a + b + c).inverse();
            let t = Vec3(weights).dot(Vec3(z)) * scale * self.factors[2];
            let (ray, tmax) = (&plan.state.current.ray, plan.state.best.tmax.get());
            when(is_inside & t.gt(ray.tmin.get()) & t.lt(tmax), || {
                let label = from_fn(|row| load_one(I32, triangle, row * ROW_BYTES as usize + 12));
                let is_front = (scale.lt(0) ^ self.factors[2].lt(0))
                    ^ instance_flags.has(instance_flag::FLIP_FACING);
                let culling = [ray_flag::CULL_FRONT_FACES, ray_flag::CULL_BACK_FACES].map(int);
                let is_kept = (ray.flags.get() & is_front.select(culling[0], culling[1])).eq(0)
                    | instance_flags.has(instance_flag::DISABLE_FACE_CULLING)
                    | label[2].has(geometry_flag::DISABLE_FACE_CULLING);
                let kinds = [hit_kind::TRIANGLE_FRONT, hit_kind::TRIANGLE_BACK].map(int);
                let (kind, attributes) =
                    (is_front.select(kinds[0], kinds[1]), [b * scale, c * scale]);
                when(is_kept, || offer(Candidate { t, kind, attributes, label }));
            });
        });
    }
}
