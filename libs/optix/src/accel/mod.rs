//! Acceleration structures. The host builds them, so each build waits for its stream.

mod geometry;
mod input;
mod instances;
mod tree;

use bytemuck::{Zeroable, bytes_of, cast_slice};
use cuda_types::CUstream;
use ffi::Handle;
pub use geometry::check_curve_type;
use input::{Inputs, Primitives};
use obvhs::aabb::Aabb;
use tree::Tree;

use crate::abi::{BuildInput, BuildOptions, Emit, build_flag};
use crate::context::Context;
use crate::error::{Code, List, Out, Result, boundary, ensure, given, unsupported};
use crate::layout::{Header, Node, ROOT, handle};
use crate::memory::Memory;

const BUILD: u32 = 0x2161;
const UPDATE: u32 = 0x2162;
const ALIGNMENT: u64 = 128;

/// We need no temporary memory, but programs allocate what is asked, and 0 bytes may fail there.
const TEMPORARY_BYTES: usize = 128;

/// A structure that can be updated ends with the primitive that each record is of.
fn order_bytes(flags: u32, primitives: usize) -> usize {
    if flags & build_flag::ALLOW_UPDATE != 0 { primitives * size_of::<u32>() } else { 0 }
}

fn most_bytes(inputs: &Inputs, options: &BuildOptions) -> Result<usize> {
    let (count, nodes) = (inputs.count, Tree::most_nodes(inputs.count));
    let bytes = ROOT as usize + nodes * size_of::<Node>() + count * inputs.record_bytes;
    if u32::try_from(bytes).is_err() {
        return unsupported(format_args!(
            "a structure of {count} primitives, which needs over 4 GiB"
        ));
    }
    Ok((bytes + order_bytes(options.flags, count)).next_multiple_of(ALIGNMENT as usize))
}

fn read_header(memory: Memory, handle: u64) -> Result<Header> {
    let rule = format_args!("{handle:#x} must be the handle of an acceleration structure");
    ensure(handle.is_multiple_of(ALIGNMENT), rule)?;
    let header: Header = memory.read_one("a traversable", handle)?;
    ensure(header.magic == Header::MAGIC, rule).map(|()| header)
}

/// The tree of the structure that is to be updated.
fn read_tree(
    memory: Memory,
    address: u64,
    inputs: &Inputs,
    options: &BuildOptions,
) -> Result<Tree> {
    let old = read_header(memory, address)?;
    let rule = "only a structure that was built to allow updates can have them";
    ensure(old.build_flags & options.flags & build_flag::ALLOW_UPDATE != 0, rule)?;
    let is_alike = old.primitives as usize == inputs.count && old.tag == inputs.tag;
    let rule = "an update must have the primitives and motion keys of the build";
    ensure(is_alike && old.motion.keys.max(1) == options.motion.keys.max(1), rule)?;
    let node_bytes = old.nodes as usize * size_of::<Node>();
    let nodes = memory.read("the structure", address + u64::from(ROOT), node_bytes)?;
    let order =
        address + u64::from(ROOT) + (node_bytes + inputs.count * inputs.record_bytes) as u64;
    let order = memory.read("the structure", order, order_bytes(old.build_flags, inputs.count))?;
    Tree::decode(&nodes, &order, inputs.record_bytes)
        .ok_or_else(|| Code::InvalidValue.because("the structure has been overwritten"))
}

fn encode(
    tree: &Tree,
    primitives: &Primitives,
    inputs: &Inputs,
    options: &BuildOptions,
) -> (Header, Vec<u8>) {
    let (nodes, Aabb { min, max }) =
        tree.encode(&primitives.bounds, inputs.tag, inputs.record_bytes);
    let mut bytes = [bytes_of(&Header::zeroed()), cast_slice(&nodes)].concat();
    for &index in &tree.order {
        bytes.extend(
            &primitives.records[index as usize * inputs.record_bytes..][..inputs.record_bytes],
        );
    }
    bytes.extend(&cast_slice(&tree.order)[..order_bytes(options.flags, inputs.count)]);
    let header = Header {
        magic: Header::MAGIC,
        motion: options.motion,
        bounds: [min.into(), max.into()],
        bytes: bytes.len() as u64,
        nodes: nodes.len() as u32,
        primitives: inputs.count as u32,
        tag: inputs.tag,
        build_flags: options.flags,
        ..Header::zeroed()
    };
    bytes[..ROOT as usize].copy_from_slice(bytes_of(&header));
    (header, bytes)
}

/// The bytes of a property.
fn property(header: &Header, Emit { address, property }: Emit) -> Result<Vec<u8>> {
    const COMPACTED_SIZE: u32 = 0x2181;
    const BOXES: u32 = 0x2182;
    ensure(address.is_multiple_of(8), "a property must be aligned to 8 bytes")?;
    match property {
        COMPACTED_SIZE => {
            let rule = "only a structure that was built to allow compaction has a compacted size";
            ensure(header.build_flags & build_flag::ALLOW_COMPACTION != 0, rule)?;
            Ok(bytes_of(&header.bytes).to_vec())
        }
        // Each key gets the box of the whole motion.
        BOXES => Ok(bytes_of(&header.bounds).repeat(header.motion.keys.max(1).into())),
        _ => Err(Code::InvalidValue.because(format_args!("no property is {property:#x}"))),
    }
}

fn check_output(memory: Memory, address: u64, room: usize, needed: usize) -> Result {
    ensure(
        address.is_multiple_of(ALIGNMENT),
        format_args!("the output must be aligned to {ALIGNMENT} bytes"),
    )?;
    ensure(room >= needed, format_args!("the output has {room} bytes, and needs {needed}"))?;
    memory.check("the output", address, needed)
}

/// Runs a call that reads device memory.
fn in_stream(context: Handle, stream: CUstream, action: impl FnOnce(Memory) -> Result) -> Result {
    Context::look_up(context)?.enter(|cuda| {
        let memory = Memory { cuda, stream };
        memory.allow_waiting().and_then(|()| action(memory))
    })
}

pub unsafe extern "C" fn memory_usage(
    context: Handle,
    options: Option<&BuildOptions>,
    inputs: List<BuildInput>,
    count: u32,
    out: Out<[usize; 3]>,
) -> Code {
    boundary("optixAccelComputeMemoryUsage", || {
        let (_, options) = (Context::look_up(context)?, given(options)?);
        // SAFETY: `count` is the length of `inputs`.
        let inputs = Inputs::new(unsafe { inputs.slice(count as usize) }?, options)?;
        out.set([most_bytes(&inputs, options)?, TEMPORARY_BYTES, TEMPORARY_BYTES])
    })
}

#[allow(clippy::too_many_arguments)]
pub unsafe extern "C" fn build(
    context: Handle,
    stream: CUstream,
    options: Option<&BuildOptions>,
    inputs: List<BuildInput>,
    count: u32,
    _temporary: u64,
    temporary_bytes: usize,
    output: u64,
    output_bytes: usize,
    out: Out<u64>,
    emits: List<Emit>,
    emit_count: u32,
) -> Code {
    let run = |memory: Memory| {
        let (options, out) = (given(options)?, out.required()?);
        // SAFETY: each count is that of the list before it.
        let (inputs, emits) =
            unsafe { (inputs.slice(count as usize)?, emits.read(emit_count as usize)?) };
        let inputs = Inputs::new(inputs, options)?;
        let rule = format_args!("the temporary buffer needs {TEMPORARY_BYTES} bytes");
        ensure(temporary_bytes >= TEMPORARY_BYTES, rule)?;
        ensure(
            [BUILD, UPDATE].contains(&options.operation),
            "the operation must be a build or an update",
        )?;
        // A structure that is updated may have been compacted.
        let most = most_bytes(&inputs, options)?;
        let needed = if options.operation == BUILD { most } else { 0 };
        check_output(memory, output, output_bytes, needed)?;
        let is_update = options.operation == UPDATE;
        let old = is_update.then(|| read_tree(memory, output, &inputs, options)).transpose()?;
        // SAFETY: the lists in the inputs have the lengths that OptiX gives them.
        let primitives = unsafe { inputs.read(memory, options) }?;
        let tree =
            old.unwrap_or_else(|| Tree::build(&primitives.bounds, inputs.tag, options.flags));
        let (header, bytes) = encode(&tree, &primitives, &inputs, options);
        let properties: Vec<_> =
            emits.iter().map(|&it| property(&header, it)).collect::<Result<_>>()?;
        check_output(memory, output, output_bytes, bytes.len())?;
        memory.write("the output", output, &bytes)?;
        emits
            .iter()
            .zip(properties)
            .try_for_each(|(emit, it)| memory.write("a property", emit.address, &it))?;
        out.set(output + handle::STRUCTURE)
    };
    boundary("optixAccelBuild", || in_stream(context, stream, run))
}

pub extern "C" fn compact(
    context: Handle,
    stream: CUstream,
    handle: u64,
    output: u64,
    output_bytes: usize,
    out: Out<u64>,
) -> Code {
    let run = |memory: Memory| {
        let (header, out) = (read_header(memory, handle)?, out.required()?);
        let rule = "only a structure that was built to allow compaction can be compacted";
        ensure(header.build_flags & build_flag::ALLOW_COMPACTION != 0, rule)?;
        check_output(memory, output, output_bytes, header.bytes as usize)?;
        memory.copy(output, handle, header.bytes as usize).and_then(|()| out.set(output))
    };
    boundary("optixAccelCompact", || in_stream(context, stream, run))
}

pub extern "C" fn emit_property(
    context: Handle,
    stream: CUstream,
    handle: u64,
    emit: Option<&Emit>,
) -> Code {
    let run = |memory: Memory| {
        let &emit = given(emit)?;
        memory.write("a property", emit.address, &property(&read_header(memory, handle)?, emit)?)
    };
    boundary("optixAccelEmitProperty", || in_stream(context, stream, run))
}

pub extern "C" fn handle_of_transform(
    context: Handle,
    address: u64,
    kind: u32,
    out: Out<u64>,
) -> Code {
    const BEFORE_FIRST_KIND: u32 = 0x21c0;
    boundary("optixConvertPointerToTraversableHandle", || {
        Context::look_up(context)?;
        let tag = u64::from(kind.wrapping_sub(BEFORE_FIRST_KIND));
        ensure(
            (handle::STATIC..=handle::SRT_MOTION).contains(&tag),
            format_args!("no transform's type is {kind:#x}"),
        )?;
        ensure(
            address != 0 && address.is_multiple_of(64),
            "a transform must be aligned to 64 bytes",
        )?;
        out.set(address + tag)
    })
}
