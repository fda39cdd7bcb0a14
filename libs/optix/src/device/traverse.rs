//! Walks the graph of structures with one ray, nearest child first.

use std::array::from_fn;
use std::mem::offset_of;

use kernel_builder::{Val, as_long_as, either, instruction, until, when};
use library_common::Type::{F32, I32, I64};

use super::motion::{self, Key};
use super::state::{BROKEN, Indexed, MISSED};
use super::triangle::Shear;
use super::words::{Bits, apply, call, int, load, load_one, long, set_all, trap_if, truth};
use super::{INTERSECT, OFFER, Plan, Shape, curve};
use crate::abi::{geometry_flag, instance_flag, primitive, ray_flag};
use crate::group::Role;
use crate::layout::{Header, Instance, MOST_PENDING, Node, ROOT, WIDTH, handle, link};

/// An entry of the stack is a link, and the distance at which the ray enters its box.
const ENTRY_BYTES: usize = 8;
/// The entries that hold a [frame](Walk::frame).
const FRAME_ENTRIES: usize = 7;

/// A box's distances are compared as integers, which orders those that are not negative, and makes any
/// NaN a miss. The near one is lowered by this many units, which covers the roundings of both.
const SLACK: i32 = 16;
const NEVER: u32 = i32::MAX as u32;
const ALWAYS: u32 = i32::MIN as u32;

pub fn stack_bytes(shape: &Shape) -> usize {
    shape.graph_depth as usize * (MOST_PENDING + FRAME_ENTRIES + 1) * ENTRY_BYTES
}

/// A primitive that the ray hits, if its flags and any-hit program agree.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub t: Val,
    pub kind: Val,
    pub attributes: [Val; 2],
    /// The first three words of its label.
    pub label: [Val; 3],
}

/// The variables of one traversal.
struct Walk<'a> {
    plan: &'a Plan<'a>,
    top: Val,
    link: Val,
    /// The handle to enter next, or 0.
    next: Val,
    /// Whether the local ray has changed since the next three were computed.
    is_stale: Val,
    inverses: [Val; 3],
    /// Where the ray crosses each plane through 0.
    crossings: [Val; 3],
    shear: Shear,
    key: Key,
    sbt_offset: Val,
    instance_flags: Val,
}

pub fn traverse(plan: &Plan) {
    let (state, current) = (&plan.state, &plan.state.current);
    let (floats, zero) = (|| from_fn(|_| Val::zero(F32).variable()), || int(0).variable());
    let walk = Walk {
        plan,
        top: state.stack.get().variable(),
        link: zero(),
        next: current.ray.handle.get().variable(),
        is_stale: truth(true).variable(),
        inverses: floats(),
        crossings: floats(),
        shear: Shear::new(),
        key: Key::new(),
        sbt_offset: zero(),
        instance_flags: zero(),
    };
    state.best.tmax.set(current.hit.tmax.get());
    state.best.outcome.set(int(MISSED));
    state.local.set(current.line.get());
    when(walk.next.ne(0), || {
        walk.push(int(link::END), int(ALWAYS));
        until(|| {
            // Each lane takes whichever of these steps it is at. In this order, one round can leave an
            // instance, enter the next, and test a primitive there.
            if plan.shape.graph_depth > 1 {
                when(walk.tag().is(link::LEAVE), || {
                    walk.leave_instance();
                    walk.resume();
                });
                when(walk.tag().is(link::INSTANCE), || walk.visit_instance());
            }
            when(walk.next.ne(0), || walk.enter());
            when(walk.is_stale, || walk.prepare());
            as_long_as(|| walk.tag().is(link::NODE), || walk.visit_node());
            walk.visit_leaf()
        });
    });
    trap_if(state.leaving.get().is(BROKEN));
    current.hit.copy(&state.best);
}

impl Walk<'_> {
    fn tag(&self) -> Val {
        self.link & int(link::MASK)
    }

    fn address(&self) -> Val {
        self.plan.state.current.hit.structure.get() + (self.link & int(!link::MASK)).widen()
    }

    fn limit(&self) -> Val {
        self.plan.state.best.tmax.get().cast(I32)
    }

    fn push(&self, first: Val, second: Val) {
        instruction(format_args!("st.local.v2.b32 [{}], {{{first}, {second}}}", self.top));
        self.top.set(self.top + ENTRY_BYTES);
    }

    fn pop(&self) -> [Val; 2] {
        let words = [Val::new(I32), Val::new(I32)];
        self.top.set(self.top - ENTRY_BYTES);
        instruction(format_args!("ld.local.v2.b32 {}, [{}]", Val::list(&words), self.top));
        words
    }

    /// Takes the latest link whose box is not behind the best hit.
    fn resume(&self) {
        until(|| {
            let [link, distance] = self.pop();
            self.link.set(link);
            distance.le(self.limit())
        });
    }

    /// For what the pipeline has said that it would not meet.
    fn fail_if(&self, condition: Val) {
        let leaving = &self.plan.state.leaving;
        leaving.set(condition.select(int(BROKEN), leaving.get()));
    }

    /// Says whether the graph may be so deep.
    fn add_transform(&self, handle: Val) -> Val {
        let hit = &self.plan.state.current.hit;
        let count = hit.transform_count.get();
        let fits = count.lt(hit.transforms.len());
        self.fail_if(!fits);
        hit.transforms.set_at(count, handle);
        hit.transform_count.set(count + 1);
        fits
    }

    /// Goes through any transforms to the root of a structure.
    fn enter(&self) {
        let (state, shape) = (&self.plan.state, self.plan.shape);
        let is_transform = || (self.next & long(handle::MASK)).ne(0);
        let is_there = truth(true).variable();
        if shape.has_transforms {
            as_long_as(is_transform, || {
                let last = if shape.has_motion { handle::SRT_MOTION } else { handle::STATIC };
                let is_known = (self.next & long(handle::MASK)).le(long(last));
                self.fail_if(!is_known);
                is_there.set(self.add_transform(self.next) & is_known);
                when(is_there, || {
                    let (child, is_visible) = motion::pass_through(self.plan, self.next);
                    is_there.set(is_visible & child.ne(0));
                    self.next.set(child);
                });
                self.next.set(is_there.select(self.next, 0));
            });
        } else {
            self.fail_if(is_transform());
            is_there.set(!is_transform());
        }
        state.current.hit.structure.set(self.next);
        if shape.has_motion {
            when(is_there, || {
                let options = self.next + offset_of!(Header, motion);
                is_there.set(self.key.seek(options, state.current.ray.time.get()));
            });
        }
        self.link.set(is_there.select(int(ROOT), int(link::NOTHING)));
        self.next.set(0);
    }

    fn prepare(&self) {
        let [origin, direction] = self.plan.state.local.get();
        let [x, y, z] = direction.0.map(Val::abs);
        // With a floor under each component, no product below overflows or is 0 times infinity.
        let floor = x.max(y).max(z) * 2f64.powi(-50);
        let inverses =
            direction.0.map(|it| apply("copysign.f32", &[it, it.abs().max(floor)]).inverse());
        set_all(self.inverses, inverses);
        set_all(self.crossings, from_fn(|axis| -origin.0[axis] * inverses[axis]));
        self.shear.prepare(origin, direction);
        self.is_stale.set(truth(false));
    }

    fn visit_node(&self) {
        let node = self.address();
        let rows =
            |offset| -> [[Val; WIDTH]; 3] { from_fn(|it| load(F32, node, offset + 16 * it)) };
        let (centres, halves) =
            (rows(offset_of!(Node, centres)), rows(offset_of!(Node, half_sizes)));
        let links: [Val; WIDTH] = load(I32, node, offset_of!(Node, links));
        let start = self.plan.state.current.ray.tmin.get().cast(I32).max(0);
        let mut children: [_; WIDTH] = from_fn(|child| {
            let (mut near, mut far) = (start, self.limit());
            for axis in 0..3 {
                let (inverse, half) = (self.inverses[axis], halves[axis][child]);
                let middle = centres[axis][child].fma(inverse, self.crossings[axis]);
                near = near.max(half.fma(-inverse.abs(), middle).cast(I32));
                far = far.min(half.fma(inverse.abs(), middle).cast(I32));
            }
            let near = near - SLACK;
            (links[child], near.le(far).select(near, int(NEVER)))
        });
        for (i, j) in [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)] {
            let ((a, to_a), (b, to_b)) = (children[i], children[j]);
            let swaps = to_b.lt(to_a);
            children[i] = (swaps.select(b, a), to_a.min(to_b));
            children[j] = (swaps.select(a, b), to_a.max(to_b));
        }
        self.push_hits(&children[1..]);
        self.link.set(children[0].0);
        when(children[0].1.is(NEVER), || self.resume());
    }

    /// Pushes the farthest first.
    fn push_hits(&self, children: &[(Val, Val)]) {
        let [(link, distance), rest @ ..] = children else { return };
        when(!distance.is(NEVER), || {
            self.push_hits(rest);
            self.push(*link, *distance);
        });
    }

    /// Tests the primitive that the link is to, if any, and finds the next link. Says whether the traversal is over.
    fn visit_leaf(&self) -> Val {
        let (state, shape, tag) = (&self.plan.state, self.plan.shape, self.tag());
        let uses =
            |types: &[u32]| types.iter().any(|&it| shape.primitive_types & primitive::bit(it) != 0);
        let offer = |candidate| self.offer(candidate);
        let (has_triangles, is_triangle) =
            (uses(&[primitive::TRIANGLE]), tag.le(int(link::MOST_TRIANGLES)));
        let is_any_triangle =
            if shape.has_motion { tag.le(int(link::MOVING_TRIANGLE)) } else { is_triangle };
        let cases: [(bool, Val, &dyn Fn()); 3] = [
            (has_triangles, is_any_triangle, &|| {
                let key = shape.has_motion.then(|| (self.key, !is_triangle));
                self.shear.intersect(self.plan, self.address(), key, self.instance_flags, offer);
            }),
            (uses(&primitive::CURVES), tag.is(link::CURVE), &|| {
                curve::intersect(self.plan, self.address(), self.key, offer);
            }),
            (uses(&[primitive::CUSTOM]), tag.is(link::CUSTOM), &|| self.visit_custom()),
        ];
        let changes_level =
            (tag.is(link::INSTANCE) | tag.is(link::LEAVE)) & truth(shape.graph_depth > 1);
        let mut is_expected = changes_level | tag.is(link::NOTHING) | tag.is(link::END);
        for (_, applies, visit) in cases.into_iter().filter(|case| case.0) {
            when(applies, visit);
            is_expected = is_expected | applies;
        }
        self.fail_if(!is_expected);
        let is_over = tag.is(link::END) | state.leaving.get().ne(0);
        either(
            is_triangle & tag.gt(1),
            || self.link.set(self.link + (size_of::<crate::layout::Triangle>() - 1)),
            || when(!(is_over | changes_level), || self.resume()),
        );
        is_over
    }

    /// Tells programs of a primitive. Says whether the ray's flags let it be hit.
    fn describe(&self, [primitive, sbt_index, flags]: [Val; 3]) -> Val {
        let state = &self.plan.state;
        let (ray, hit) = (&state.current.ray, &state.current.hit);
        hit.primitive.set(primitive);
        hit.sbt_index.set(sbt_index);
        hit.record_index
            .set(sbt_index * ray.sbt_stride.get() + ray.sbt_offset.get() + self.sbt_offset);
        let (by_ray, by_instance) = (ray.flags.get(), self.instance_flags);
        let wants_filter = by_instance.has(instance_flag::ENFORCE_ANY_HIT)
            | !(by_instance.has(instance_flag::DISABLE_ANY_HIT)
                | flags.has(geometry_flag::DISABLE_ANY_HIT));
        let is_filtered = by_ray.has(ray_flag::ENFORCE_ANY_HIT)
            | wants_filter & !by_ray.has(ray_flag::DISABLE_ANY_HIT);
        state.is_filtered.set(is_filtered.to(I32));
        let culling = [ray_flag::CULL_ENFORCED_ANY_HIT, ray_flag::CULL_DISABLED_ANY_HIT].map(int);
        (by_ray & wants_filter.select(culling[0], culling[1])).eq(0)
    }

    fn offer(&self, Candidate { t, kind, attributes, label }: Candidate) {
        let hit = &self.plan.state.current.hit;
        when(self.describe(label), || {
            hit.tmax.set(t);
            hit.kind.set(kind);
            hit.attributes.iter().zip(attributes).for_each(|(register, value)| register.set(value));
            call(&[Val::new(I32)], OFFER, &[]);
        });
    }

    fn visit_custom(&self) {
        if self.plan.has(Role::Intersection) {
            let [primitive, sbt_index, flags, _] = load(I32, self.address(), 0);
            self.plan.state.current.hit.tmax.set(self.plan.state.best.tmax.get());
            when(self.describe([primitive, sbt_index, flags]), || call(&[], INTERSECT, &[]));
        }
    }

    /// Below two levels, the parent's state must be kept. Otherwise it is that of the ray's start.
    fn keeps_frames(&self) -> bool {
        self.plan.shape.graph_depth > 2
    }

    /// Pushes what entering an instance changes, for [`Self::leave_instance`].
    fn frame(&self) {
        let (state, hit) = (&self.plan.state, &self.plan.state.current.hit);
        let [origin, direction] = state.local.get();
        (0..3).for_each(|axis| self.push(origin.0[axis], direction.0[axis]));
        for address in [hit.structure.get(), hit.instance.get()] {
            let [low, high] = [Val::new(I32), Val::new(I32)];
            instruction(format_args!("mov.b64 {{{low}, {high}}}, {address}"));
            self.push(low, high);
        }
        self.push(self.sbt_offset, hit.transform_count.get());
    }

    fn visit_instance(&self) {
        let (state, instance) = (&self.plan.state, self.address());
        let [mask, flags, sbt_offset, _] = load(I32, instance, offset_of!(Instance, mask));
        let inverse = motion::load_matrix(instance, offset_of!(Instance, inverse));
        let child = load_one(I64, instance, offset_of!(Instance, child));
        self.link.set(int(link::NOTHING));
        when((mask & state.current.ray.mask.get()).ne(0), || {
            if self.keeps_frames() {
                self.frame();
            }
            self.push(int(link::LEAVE), int(ALWAYS));
            let fits = self.add_transform(instance + long(handle::INSTANCE));
            state.current.hit.instance.set(instance);
            state.local.set(motion::transform(inverse, state.local.get()));
            self.sbt_offset.set(self.sbt_offset + sbt_offset);
            self.instance_flags.set(flags);
            self.next.set(fits.select(child, 0));
            self.is_stale.set(truth(true));
        });
    }

    fn leave_instance(&self) {
        let (state, current) = (&self.plan.state, &self.plan.state.current);
        let hit = &current.hit;
        self.is_stale.set(truth(true));
        if !self.keeps_frames() {
            state.local.set(current.line.get());
            hit.structure.set(current.ray.handle.get());
            hit.transform_count.set(0);
            return self.sbt_offset.set(0);
        }
        let [sbt_offset, transform_count] = self.pop();
        self.sbt_offset.set(sbt_offset);
        hit.transform_count.set(transform_count);
        for register in [&hit.instance, &hit.structure] {
            register.set(Val::from_bits(I64, Val::list(&self.pop())));
        }
        for axis in (0..3).rev() {
            state.local.0.iter().zip(self.pop()).for_each(|(vector, word)| vector[axis].set(word));
        }
    }
}
