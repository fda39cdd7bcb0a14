//! Where a ray enters a round curve.
//!
//! A linear segment is swept by a sphere. Any other is swept by a disc that is normal to it, and at
//! each parameter `u` one sphere touches that surface along the disc's rim. The ray enters that sphere
//! at some point, or passes closest to it. The hits are the `u` at which that point is on the rim, so
//! they are roots of one continuous function, which are bracketed and then refined.

use std::array::from_fn;

use kernel_builder::{Val, as_long_as, range_at_least_once, until, when};
use library_common::Type::{F32, I32};

use super::Plan;
use super::motion::Key;
use super::traverse::Candidate;
use super::words::{Bits, Vec3, apply, float, int, lerp, load, set_all, truth};
use crate::abi::primitive;
use crate::layout::{self, CONTINUES, HAS_CAPS, Label, hit_kind};

/// A curved segment is searched in this many intervals, each of which may hold a root.
const INTERVALS: u32 = 8;
const MOST_STEPS: i32 = 32;
const TOLERANCE: f64 = 1e-6;

/// A position and a radius.
type Point = [Val; 4];

/// A segment in the space in which the ray starts at 0, and runs along z at unit speed.
struct Segment {
    /// Of the powers of `u`.
    coefficients: [Point; 4],
    is_linear: Val,
}

/// What the ray meets at one parameter.
struct Probe {
    /// It rises through 0 at a hit.
    offset: Val,
    is_touched: Val,
    distance: Val,
}

fn root(value: Val) -> Val {
    apply("sqrt.approx.ftz.f32", &[value])
}

impl Segment {
    /// The point at `u`, and its derivative.
    fn at(&self, u: Val) -> [Point; 2] {
        let [c0, c1, c2, c3] = self.coefficients;
        [
            from_fn(|i| c3[i].fma(u, c2[i]).fma(u, c1[i]).fma(u, c0[i])),
            from_fn(|i| c3[i].fma(u * 3, c2[i] * 2).fma(u, c1[i])),
        ]
    }

    fn probe(&self, u: Val) -> Probe {
        let [[x, y, z, radius], [dx, dy, dz, growth]] = self.at(u);
        let (tangent, lean) = (Vec3([dx, dy, dz]), radius * growth);
        // The sphere's centre is this many tangents from the disc's.
        let shift =
            self.is_linear.select(float(0.0), lean * tangent.dot(tangent).max(1e-30).inverse());
        let centre = Vec3([x, y, z]) + tangent * shift;
        let [a, b, c] = centre.0;
        let square = radius * radius + shift * lean - a * a - b * b;
        let distance = c - root(square.max(0));
        let offset = Vec3([x, y, z - distance]).dot(tangent) - self.is_linear.select(lean, 0);
        Probe { offset, is_touched: square.ge(0), distance }
    }

    /// Regula falsi, in its Illinois form.
    fn refine(&self, ends: [Val; 2]) -> (Val, Probe) {
        let [low, high] = ends.map(Val::variable);
        let [below, above] = ends.map(|u| self.probe(u).offset.variable());
        // A linear segment ends in its spheres.
        high.set(below.ge(0).select(low, high));
        low.set(above.le(0).select(high, low));
        let (u, steps, side) = (float(-1.0).variable(), int(0).variable(), float(0.0).variable());
        let (is_touched, distance) = (truth(false).variable(), float(0.0).variable());
        until(|| {
            let next = lerp(low, high, below * (below - above).inverse()).max(low).min(high);
            let probe = self.probe(next);
            let (is_below, has_settled) = (probe.offset.lt(0), (next - u).abs().le(TOLERANCE));
            let damping = (probe.offset * side).gt(0).select(float(0.5), 1);
            low.set(is_below.select(next, low));
            high.set(is_below.select(high, next));
            below.set(is_below.select(probe.offset, below * damping));
            above.set(is_below.select(above * damping, probe.offset));
            side.set(is_below.select(float(-1.0), 1));
            set_all(
                [u, is_touched, distance, steps],
                [next, probe.is_touched, probe.distance, steps + 1],
            );
            has_settled | steps.ge(MOST_STEPS)
        });
        (u, Probe { offset: side, is_touched, distance })
    }

    /// A bit for each interval that holds a root.
    fn brackets(&self) -> Val {
        let found = self.is_linear.to(I32).variable();
        when(!self.is_linear, || {
            let was_below = self.probe(float(0.0)).offset.lt(0).variable();
            range_at_least_once(int(0), int(INTERVALS), 1, |index| {
                let is_below =
                    self.probe((index + 1).to(F32) * (1.0 / f64::from(INTERVALS))).offset.lt(0);
                found.set(found | apply("shl.b32", &[(was_below & !is_below).to(I32), index]));
                was_below.set(is_below);
            });
        });
        found
    }

    /// The flat cap at `u`, which is 0 or 1.
    fn cap(&self, u: f64) -> Probe {
        let [[x, y, z, radius], tangent] = self.at(float(u));
        let distance = Vec3([x, y, z]).dot(Vec3::of(&tangent)) * tangent[2].inverse();
        let (rim, facing) = (Vec3([x, y, z - distance]), tangent[2] * (0.5 - u));
        Probe {
            offset: facing,
            is_touched: facing.gt(0) & rim.dot(rim).le(radius * radius),
            distance,
        }
    }
}

/// Two unit vectors that are normal to `z` and to each other, after Duff and others (2017).
fn basis(z: Vec3) -> [Vec3; 3] {
    let [a, b, c] = z.0;
    let sign = apply("copysign.f32", &[c, float(1.0)]);
    let scale = -(sign + c).inverse();
    let mixed = a * b * scale;
    [
        Vec3([sign * a * a * scale + 1, sign * mixed, -sign * a]),
        Vec3([mixed, sign + b * b * scale, -b]),
        z,
    ]
}

/// Whether the ray passes through the hull of the control points' spheres, as seen along and across
/// the chord.
fn may_touch(points: &[Point; 4]) -> Val {
    let [x, y] = [0, 1].map(|axis| points[3][axis] - points[0][axis]);
    let radius = points.iter().map(|it| it[3].abs()).reduce(Val::max).expect("there are four");
    let reach = radius * root(x * x + y * y) * 1.001;
    let straddles = |[a, b]: [Val; 2]| {
        let [p, q, r, s] = points.map(|it| it[0] * a + it[1] * b);
        p.min(q).min(r).min(s).le(reach) & p.max(q).max(r).max(s).ge(-reach)
    };
    straddles([x, y]) & straddles([-y, x])
}

pub fn intersect(plan: &Plan, record: Val, key: Key, offer: impl FnOnce(Candidate)) {
    let [primitive, sbt_index, flags, kind] = load(I32, record, 0);
    let start = record + size_of::<Label>();
    let read = |address| -> [Point; 4] { from_fn(|index| load(F32, address, 16 * index)) };
    let first = if plan.shape.has_motion { key.address::<layout::Segment>(start) } else { start };
    let points = read(first);
    if plan.shape.has_motion {
        when(key.fraction.gt(0), || {
            for (from, to) in points.into_iter().zip(read(first + size_of::<layout::Segment>())) {
                set_all(from, from_fn(|i| lerp(from[i], to[i], key.fraction)));
            }
        });
    }
    let [origin, direction] = plan.state.local.get();
    let scale = root(direction.dot(direction)).inverse();
    let axes = basis(direction * scale);
    let points = points.map(|point| {
        let [x, y, z] = axes.map(|axis| axis.dot(Vec3::of(&point) - origin));
        [x, y, z, point[3]]
    });
    when(may_touch(&points), || {
        let [a, b, c, d] = points;
        let segment = Segment {
            coefficients: [
                a,
                from_fn(|i| (b[i] - a[i]) * 3),
                from_fn(|i| ((c[i] - b[i]) - (b[i] - a[i])) * 3),
                from_fn(|i| (d[i] - a[i]) - (c[i] - b[i]) * 3),
            ],
            is_linear: kind.is(hit_kind::of_curve(primitive::LINEAR)),
        };
        // No parameter is negative.
        let (nearest, parameter) = (plan.state.best.tmax.get().variable(), float(-1.0).variable());
        let consider = |u: Val, probe: Probe| {
            let t = probe.distance * scale;
            when(
                probe.is_touched & t.ge(plan.state.current.ray.tmin.get()) & t.le(nearest),
                || {
                    set_all([nearest, parameter], [t, u]);
                },
            );
        };
        let brackets = segment.brackets();
        let width = segment.is_linear.select(float(1.0), 1.0 / f64::from(INTERVALS));
        as_long_as(
            || brackets.ne(0),
            || {
                let index = apply("bfind.u32", &[brackets & -brackets]).to(F32);
                brackets.set(brackets & (brackets - 1));
                let (u, probe) = segment.refine([index * width, (index + 1) * width]);
                when(u.gt(0) | !flags.has(CONTINUES), || consider(u, probe));
            },
        );
        when(flags.has(HAS_CAPS), || {
            [0.0, 1.0].into_iter().for_each(|u| consider(float(u), segment.cap(u)));
        });
        let (attributes, label) = ([parameter, float(0.0)], [primitive, sbt_index, flags]);
        when(parameter.ge(0), || offer(Candidate { t: nearest, kind, attributes, label }));
    });
}
