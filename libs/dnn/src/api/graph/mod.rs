//! The graph API.

mod descriptor;
mod parts;
mod read;
mod tables;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use descriptor::Descriptor;
use descriptor::Value;
use library_common::{
    Error, MaybeOut, Object, Out, Result, Scalar, Shared, Type, Untyped, argument, ensure,
    unsupported,
};
use library_types::cudnn::{
    cudnnBackendAttributeName_t as Name, cudnnBackendDescriptorType_t as Kind, *,
};
use tables::{EMPTY_LISTS, Form, KINDS};

use super::handle::Handle;
use crate::problem::graph::Run;
use crate::problem::{Tensor, Term};

pub fn create(kind: Kind, out: Out<cudnnBackendDescriptor_t>) -> Result {
    if !KINDS.iter().any(|row| row.0 == kind) {
        return unsupported(format_args!("the cudnnBackendDescriptorType_t {}", kind.0));
    }
    Descriptor::new(kind).register(out)
}

pub unsafe fn set(
    descriptor: Shared<Descriptor>,
    name: Name,
    ty: cudnnBackendAttributeType_t,
    count: i64,
    values: Untyped,
) -> Result {
    let count = usize::try_from(count)?;
    let value = |index: usize| {
        let at = |bytes: usize| values.after(index * bytes);
        Ok(match Form::of(ty) {
            Form::Byte => Value::Integer(at(1).get::<u8>()?.into()),
            Form::Word => Value::Integer(at(4).get::<i32>()?.into()),
            Form::Long => Value::Integer(at(8).get()?),
            Form::Float => Value::Real(at(4).get::<f32>()?.into()),
            Form::Double => Value::Real(at(8).get()?),
            Form::Descriptor => {
                let child =
                    Descriptor::find(at(8).get::<cudnnBackendDescriptor_t>()?)?.lock().clone();
                ensure(child.is_final).map(|()| Value::Descriptor(Arc::new(child)))?
            }
        })
    };
    let values = (0..count).map(value).collect::<Result<_>>()?;
    let mut descriptor = descriptor.lock();
    ensure(!descriptor.is_final)?;
    if !KINDS.iter().any(|(kind, names)| *kind == descriptor.kind && names.contains(&name)) {
        return unsupported(format_args!("the attribute {}", name.0));
    }
    descriptor.attributes.insert(name, values);
    Ok(())
}

pub unsafe fn get(
    descriptor: Descriptor,
    name: Name,
    ty: cudnnBackendAttributeType_t,
    room: i64,
    count: MaybeOut<i64>,
    out: Untyped,
) -> Result {
    ensure(descriptor.is_final)?;
    let values =
        descriptor.attributes.get(&name).cloned().map_or_else(|| derived(&descriptor, name), Ok)?;
    let room = if out.is_null() { 0 } else { usize::try_from(room)? };
    count.set(if room == 0 { values.len() } else { values.len().min(room) } as i64);
    values.into_iter().take(room).enumerate().try_for_each(|(index, value)| {
        let at = |bytes: usize| out.after(index * bytes);
        match (value, Form::of(ty)) {
            (Value::Integer(value), Form::Byte) => at(1).set(value as u8),
            (Value::Integer(value), Form::Word) => at(4).set(value as i32),
            (Value::Integer(value), Form::Long) => at(8).set(value),
            (Value::Real(value), Form::Float) => at(4).set(value as f32),
            (Value::Real(value), Form::Double) => at(8).set(value),
            // The program has made descriptors for us to fill.
            (Value::Descriptor(child), Form::Descriptor) => {
                let target = Descriptor::find(at(8).get::<cudnnBackendDescriptor_t>()?)?;
                let mut target = target.lock();
                ensure(target.kind == child.kind).map(|()| *target = (*child).clone())
            }
            _ => Err(Error::InvalidValue),
        }
    })
}

/// Checks a descriptor, and gives it the graph that it is made from.
pub fn finalize(descriptor: Shared<Descriptor>) -> Result {
    let mut descriptor = descriptor.lock();
    let inherit = |name, kind| descriptor.child(name, kind).map(|parent| parent.graph.clone());
    descriptor.graph = match descriptor.kind {
        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => Some(Arc::new(read::graph(&descriptor)?)),
        CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => {
            inherit(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
        }
        CUDNN_BACKEND_ENGINE_DESCRIPTOR => ensure(
            descriptor.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)? == 0,
        )
        .and(inherit(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR))?,
        CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {
            inherit(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR)?
        }
        CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => {
            inherit(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)?
        }
        _ => read::check(&descriptor).map(|()| None)?,
    };
    descriptor.is_final = true;
    Ok(())
}

/// The attributes that a program may ask for and did not set. Every graph has one engine.
fn derived(descriptor: &Descriptor, name: Name) -> Result<Vec<Value>> {
    let workspace = descriptor.graph.as_ref().map_or(0, |graph| graph.workspace_bytes as i64);
    Ok(match (descriptor.kind, name) {
        (
            CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
            CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
        ) => vec![Value::Integer(1)],
        (CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_GLOBAL_INDEX)
        | (CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED) => {
            vec![Value::Integer(0)]
        }
        (CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE)
        | (CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) => {
            vec![Value::Integer(workspace)]
        }
        (CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS) => {
            let engine = Descriptor::made_from(
                CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                CUDNN_ATTR_ENGINE_OPERATION_GRAPH,
                descriptor
                    .child(
                        CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                    )?
                    .clone(),
            );
            vec![Value::Descriptor(Arc::new(Descriptor::made_from(
                CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                CUDNN_ATTR_ENGINECFG_ENGINE,
                engine,
            )))]
        }
        (_, name) if EMPTY_LISTS.contains(&name) => Vec::new(),
        _ => return unsupported(format_args!("the attribute {}", name.0)),
    })
}

/// Reads a tensor that is passed by value.
unsafe fn value(tensor: &Tensor, address: u64) -> Result<Term> {
    let (ty, pointer) = (tensor.ty, address as *const c_void);
    let pointer: Untyped = argument(&pointer)?;
    Ok(match ty {
        Type::I64 => Term::Integer(ty, pointer.get()?),
        Type::I32 => Term::Integer(ty, pointer.get::<i32>()?.into()),
        _ => Term::Real(Scalar::read(ty, pointer, false)?),
    })
}

pub unsafe fn execute(handle: Handle, plan: Descriptor, pack: Descriptor) -> Result {
    plan.check_final(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        .and(pack.check_final(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR))?;
    let (graph, workspace) = (
        plan.graph.ok_or(Error::InvalidValue)?,
        pack.integer(CUDNN_ATTR_VARIANT_PACK_WORKSPACE).unwrap_or(0) as u64,
    );
    ensure(workspace != 0 || graph.workspace_bytes == 0)?;
    let addresses =
        pack.integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).into_iter().map(|at| at as u64);
    let addresses: BTreeMap<_, _> =
        pack.integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).into_iter().zip(addresses).collect();
    let read = |(id, tensor)| Ok((id, value(tensor, addresses.get(&id).copied().unwrap_or(0))?));
    let values = graph.on_host().map(read).collect::<Result<_>>()?;
    handle.context.run(&Run { graph: &graph, workspace, addresses, values })
}
