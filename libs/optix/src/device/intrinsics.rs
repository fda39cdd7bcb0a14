//! The functions that programs call, by their names without `_optix_`.

use std::mem::offset_of;

use kernel_builder::{Val, or_zero, when};
use library_common::Type::{self, F32, I32, I64};

use super::programs::{HIT_RECORDS, MISS_RECORDS, callable, deeper, record};
use super::state::{HAS_HIT, HIT, IGNORED, Indexed, MISSED, Query, RAY, Register, TERMINATED};
use super::words::{Bits, Vec3, call, int, load_one, long, trap_if};
use super::{Function, OFFER, Plan, SHADE, Shape, TRACE, TRAVERSE};
use crate::abi::{MotionOptions, primitive};
use crate::group::Role;
use crate::layout::{Header, Instance, RecordHeader, handle, hit_kind};

/// Every call that takes a payload passes this many words, and gets as many back.
pub const MOST_PAYLOADS: usize = 32;

const RECORD_HEADER: usize = size_of::<RecordHeader>();

pub fn find(name: &str, shape: &Shape) -> Option<Function> {
    tracing(name)
        .or_else(|| reporting(name, shape))
        .or_else(|| of_launch(name))
        .or_else(|| of_handle(name))
        .or_else(|| of_hit_kind(name))
        .or_else(|| of_either_query(name))
        .or_else(|| of_current_hit(name, shape))
        .or_else(|| of_hit_object(name.strip_prefix("hitobject_")?))
}

fn getter(body: impl Fn(&Plan) -> Val + 'static) -> Function {
    Function::new(&[], move |plan, _| [body(plan)])
}

fn unary(ty: Type, body: impl Fn(&Plan, Val) -> Val + 'static) -> Function {
    Function::new(&[ty], move |plan, given| [body(plan, given[0])])
}

/// Splits a name that ends in an axis.
fn with_axis(name: &str) -> Option<(&str, usize)> {
    let (stem, axis) = name.rsplit_once('_')?;
    Some((stem, ["x", "y", "z"].iter().position(|&it| it == axis)?))
}

/// `body` gets the `leading` parameters. A count and the payload follow them.
fn with_payload(leading: &[Type], body: fn(&Plan, &[Val])) -> Function {
    let count = leading.len();
    Function::new(&[leading, &[I32; 1 + MOST_PAYLOADS]].concat(), move |plan, given| {
        let (registers, words) = (&plan.state.payload, &given[count + 1..]);
        registers.iter().zip(words).for_each(|(register, &word)| register.set(word));
        body(plan, given);
        Vec::from_iter(registers.iter().map(Register::get).chain(words[registers.len()..].to_vec()))
    })
}

/// Takes an origin, a direction, both ends and a time. Gives the far end.
fn set_ray(plan: &Plan, Query { line, ray, .. }: &Query, given: &[Val]) -> Val {
    line.set([Vec3::of(given), Vec3::of(&given[3..])]);
    ray.tmin.set(given[6]);
    ray.time.set(if plan.shape.has_motion { given[8] } else { Val::zero(F32) });
    given[7]
}

fn tracing(name: &str) -> Option<Function> {
    /// The first is the payload's type, which only says who reads and writes each word.
    const PARAMETERS: [Type; 16] =
        [I32, I64, F32, F32, F32, F32, F32, F32, F32, F32, F32, I32, I32, I32, I32, I32];
    fn start(plan: &Plan, given: &[Val]) -> Val {
        let ray = &plan.state.current.ray;
        ray.handle.set(given[1]);
        ray.mask.set(given[11] & 0xff);
        ray.flags.set(given[12]);
        ray.sbt_offset.set(given[13]);
        ray.sbt_stride.set(given[14]);
        ray.miss_index.set(given[15]);
        set_ray(plan, &plan.state.current, &given[2..])
    }
    let function = match name {
        "trace_typed_32" => with_payload(&PARAMETERS, |plan, given| {
            call(&[], TRACE, &[start(plan, given)]);
            plan.state.object.hit.outcome.set(0);
        }),
        "hitobject_traverse" => with_payload(&PARAMETERS, |plan, given| {
            plan.state.current.hit.tmax.set(start(plan, given));
            call(&[], TRAVERSE, &[]);
            plan.state.object.copy(&plan.state.current);
        }),
        "hitobject_invoke" => with_payload(&[I32], |plan, _| {
            plan.state.current.copy(&plan.state.object);
            call(&[], SHADE, &[deeper(plan)]);
            plan.state.object.hit.outcome.set(0);
        }),
        _ => return None,
    };
    Some(function.owning(&[RAY, HIT]))
}

/// The calls by which programs change a traversal.
fn reporting(name: &str, shape: &Shape) -> Option<Function> {
    fn checked(plan: &Plan, index: Val) -> Val {
        trap_if(!index.is_below(int(plan.shape.payloads)));
        index
    }
    if let Some((name, index)) = name.split_once('$') {
        let at = index.parse::<usize>().ok().filter(|&at| at < shape.payloads as usize)?;
        return Some(match name {
            "get_payload" => unary(I32, move |plan, _| plan.state.payload[at].get()),
            _ => Function::action(&[I32, I32], move |plan, given| {
                plan.state.payload[at].set(given[1])
            }),
        });
    }
    let leave = |reason| Function::action(&[], move |plan, _| plan.state.leaving.set(int(reason)));
    Some(match name {
        "get_payload" => unary(I32, |plan, at| plan.state.payload.at(I32, checked(plan, at))),
        "set_payload" => Function::action(&[I32, I32], |plan, given| {
            plan.state.payload.set_at(checked(plan, given[0]), given[1]);
        }),
        "set_payload_types" => Function::action(&[I32], |_, _| ()),
        "ignore_intersection" => leave(IGNORED),
        "terminate_ray" => leave(TERMINATED),
        _ => {
            let count = name.strip_prefix("report_intersection_")?.parse::<usize>().ok();
            let count = count.filter(|&count| count <= shape.attributes as usize)?;
            Function::new(&[vec![F32], vec![I32; 1 + count]].concat(), |plan, given| {
                let Query { ray, hit, .. } = &plan.state.current;
                let (t, is_accepted) = (given[0], int(0).variable());
                when(t.ge(ray.tmin.get()) & t.le(plan.state.best.tmax.get()), || {
                    hit.tmax.set(t);
                    hit.kind.set(given[1] & int(hit_kind::FIRST_BUILT_IN - 1));
                    hit.attributes.iter().zip(&given[2..]).for_each(|(it, &word)| it.set(word));
                    call(&[is_accepted], OFFER, &[]);
                });
                [is_accepted]
            })
        }
    })
}

fn of_launch(name: &str) -> Option<Function> {
    Some(match (name, with_axis(name)) {
        (_, Some(("get_launch_index", axis))) => getter(move |plan| plan.state.index[axis].get()),
        (_, Some(("get_launch_dimension", axis))) => {
            getter(move |plan| plan.state.size[axis].get())
        }
        ("get_sbt_data_ptr_64", _) => getter(|plan| plan.state.record.get() + RECORD_HEADER),
        ("call_direct_callable", _) => unary(I32, |plan, at| callable(plan, Role::Direct, at)),
        ("call_continuation_callable", _) => {
            unary(I32, |plan, at| callable(plan, Role::Continuation, at))
        }
        ("undef_value", _) => getter(|_| int(0)),
        _ => return None,
    })
}

fn of_handle(name: &str) -> Option<Function> {
    fn tag(handle: Val) -> Val {
        handle & long(handle::MASK)
    }
    let pointer = |kind: u64, offset: usize| {
        unary(I64, move |_, it| tag(it).eq(long(kind)).select(it - tag(it) + offset, 0))
    };
    let of_instance = |ty: Type, offset: usize| {
        unary(I64, move |_, it| {
            or_zero(tag(it).eq(long(handle::INSTANCE)), ty, || load_one(ty, it - tag(it), offset))
        })
    };
    let of_motion = |ty: Type, offset: usize| {
        move |structure| load_one(ty, structure, offset_of!(Header, motion) + offset)
    };
    let time = |offset| unary(I64, move |_, it| of_motion(F32, offset)(it));
    Some(match name {
        "get_transform_type_from_handle" => unary(I64, |_, it| tag(it).to(I32)),
        "get_static_transform_from_handle" => pointer(handle::STATIC, 0),
        "get_matrix_motion_transform_from_handle" => pointer(handle::MATRIX_MOTION, 0),
        "get_srt_motion_transform_from_handle" => pointer(handle::SRT_MOTION, 0),
        "get_instance_transform_from_handle" => {
            pointer(handle::INSTANCE, offset_of!(Instance, transform))
        }
        "get_instance_inverse_transform_from_handle" => {
            pointer(handle::INSTANCE, offset_of!(Instance, inverse))
        }
        "get_instance_id_from_handle" => of_instance(I32, offset_of!(Instance, id)),
        "get_instance_child_from_handle" => of_instance(I64, offset_of!(Instance, child)),
        "get_gas_motion_time_begin" => time(offset_of!(MotionOptions, begin)),
        "get_gas_motion_time_end" => time(offset_of!(MotionOptions, end)),
        "get_gas_motion_step_count" => unary(I64, move |_, it| of_motion(I32, 0)(it) & 0xffff),
        _ => return None,
    })
}

fn of_hit_kind(name: &str) -> Option<Function> {
    Some(match name {
        "get_primitive_type_from_hit_kind" => unary(I32, |_, kind| {
            let curve = (kind - int(hit_kind::FIRST_BUILT_IN)).max(0) / 2 + int(primitive::CUSTOM);
            kind.ge(int(hit_kind::TRIANGLE_FRONT)).select(int(primitive::TRIANGLE), curve)
        }),
        "get_backface_from_hit_kind" => {
            unary(I32, |_, kind| kind.is(hit_kind::TRIANGLE_BACK).to(I32))
        }
        _ => return None,
    })
}

/// What can be asked both of the ray that a program runs for, and of its hit object.
fn of_either_query(name: &str) -> Option<Function> {
    type Field = fn(&Query) -> Val;
    fn of_instance(query: &Query, offset: usize, otherwise: u32) -> Val {
        let (instance, value) = (query.hit.instance.get(), int(otherwise).variable());
        when(instance.ne(0), || value.set(load_one(I32, instance, offset)));
        value
    }
    /// The name for the current ray, and that for the hit object after `hitobject_get_`.
    const FIELDS: [(&str, &str, Field); 11] = [
        ("get_ray_tmin", "ray_tmin", |it| it.ray.tmin.get()),
        ("get_ray_tmax", "ray_tmax", |it| it.hit.tmax.get()),
        ("get_ray_time", "ray_time", |it| it.ray.time.get()),
        ("get_ray_flags", "ray_flags", |it| it.ray.flags.get()),
        ("get_hit_kind", "hitkind", |it| it.hit.kind.get()),
        ("read_primitive_idx", "primitive_idx", |it| it.hit.primitive.get()),
        ("read_sbt_gas_idx", "sbt_gas_idx", |it| it.hit.sbt_index.get()),
        ("get_gas_traversable_handle", "gas_traversable_handle", |it| it.hit.structure.get()),
        ("get_transform_list_size", "transform_list_size", |it| it.hit.transform_count.get()),
        ("read_instance_id", "instance_id", |it| of_instance(it, offset_of!(Instance, id), !0)),
        ("read_instance_idx", "instance_idx", |it| of_instance(it, offset_of!(Instance, index), 0)),
    ];
    let of_object = name.strip_prefix("hitobject_get_");
    let is_object = of_object.is_some();
    fn query<'a>(plan: &'a Plan, is_object: bool) -> &'a Query {
        if is_object { &plan.state.object } else { &plan.state.current }
    }
    let field = FIELDS.iter().find(|row| row.0 == name || Some(row.1) == of_object);
    if let Some(&(_, _, field)) = field {
        return Some(getter(move |plan| field(query(plan, is_object))));
    }
    let name = of_object.or(name.strip_prefix("get_"))?;
    if name == "transform_list_handle" {
        return Some(unary(I32, move |plan, at| query(plan, is_object).hit.transforms.at(I64, at)));
    }
    let (vector, axis) = vector_of(name.strip_prefix("world_ray_")?)?;
    Some(getter(move |plan| query(plan, is_object).line.0[vector][axis].get()))
}

/// Reads `origin_x` and the like, as positions in a line.
fn vector_of(name: &str) -> Option<(usize, usize)> {
    let (vector, axis) = with_axis(name)?;
    Some((["origin", "direction"].iter().position(|&it| it == vector)?, axis))
}

fn of_current_hit(name: &str, shape: &Shape) -> Option<Function> {
    let attribute = |at: usize| move |plan: &Plan| plan.state.current.hit.attributes[at].get();
    Some(match name.strip_prefix("get_")? {
        "ray_visibility_mask" => getter(|plan| plan.state.current.ray.mask.get()),
        "curve_parameter" => getter(attribute(0)),
        "triangle_barycentrics" => {
            Function::new(&[], move |plan, _| [0, 1].map(|at| attribute(at)(plan)))
        }
        name => match name.strip_prefix("object_ray_") {
            Some(name) => {
                let (vector, axis) = vector_of(name)?;
                getter(move |plan| plan.state.local.0[vector][axis].get())
            }
            None => {
                let at = name.strip_prefix("attribute_")?.parse().ok();
                getter(attribute(at.filter(|&at| at < shape.attributes as usize)?))
            }
        },
    })
}

fn of_hit_object(name: &str) -> Option<Function> {
    fn is(plan: &Plan, outcome: u32) -> Val {
        plan.state.object.hit.outcome.get().is(outcome)
    }
    fn record_index(plan: &Plan) -> Val {
        let Query { ray, hit, .. } = &plan.state.object;
        is(plan, HAS_HIT).select(hit.record_index.get(), ray.miss_index.get())
    }
    fn attribute(plan: &Plan, at: Val) -> Val {
        plan.state.object.hit.attributes.at(I32, at)
    }
    /// A miss takes its index, then a ray, then perhaps flags.
    fn make(plan: &Plan, outcome: u32, given: &[Val]) {
        let object = &plan.state.object;
        object.copy(&plan.state.current);
        object.hit.outcome.set(int(outcome));
        if let [index, ray @ ..] = given {
            object.ray.miss_index.set(*index);
            object.hit.tmax.set(set_ray(plan, object, ray));
            object.ray.flags.set(ray.get(9).copied().unwrap_or(int(0)));
        }
    }
    // The scopes that it owns start as zeros, and clear the object.
    let maker = |outcome, parameters: &[Type]| {
        Function::action(parameters, move |plan, given| make(plan, outcome, given))
            .owning(&[RAY, HIT])
    };
    let miss = [&[I32][..], &[F32; 9], &[I32]].concat();
    Some(match name {
        "is_hit" => getter(|plan| is(plan, HAS_HIT).to(I32)),
        "is_miss" => getter(|plan| is(plan, MISSED).to(I32)),
        "is_nop" => getter(|plan| is(plan, 0).to(I32)),
        "get_attribute" => unary(I32, attribute),
        "get_curve_parameter" => getter(|plan| attribute(plan, int(0))),
        "get_triangle_barycentrics" => {
            Function::new(&[], |plan, _| [0, 1].map(|at| attribute(plan, int(at))))
        }
        "get_sbt_record_index" => getter(record_index),
        "set_sbt_record_index" => Function::action(&[I32], |plan, given| {
            plan.state.object.hit.record_index.set(given[0]);
            plan.state.object.ray.miss_index.set(given[0]);
        }),
        "get_sbt_data_pointer" => getter(|plan| {
            let [hit, miss] = [HIT_RECORDS, MISS_RECORDS].map(|it| record(it, record_index(plan)));
            is(plan, 0).select(long(0), is(plan, HAS_HIT).select(hit, miss) + RECORD_HEADER)
        }),
        "make_nop" => maker(0, &[]),
        "make_miss" => maker(MISSED, &miss[..10]),
        "make_miss_v2" => maker(MISSED, &miss),
        // It only suggests which threads to run together.
        "reorder" => Function::action(&[I32, I32], |_, _| ()),
        _ => return None,
    })
}
