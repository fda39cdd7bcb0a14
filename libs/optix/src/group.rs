//! Programs, their groups, and the headers of SBT records.

use std::ffi::c_char;
use std::mem::offset_of;
use std::sync::Arc;

use ffi::Handle;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::abi::{Entry, GroupDescription};
use crate::context::{Context, Kind, kind};
use crate::error::{Code, List, Log, Out, OutList, Result, boundary, ensure, unsupported};
use crate::layout::RecordHeader;
use crate::link::Unit;
use crate::module::Module;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    RayGeneration,
    Miss,
    ClosestHit,
    AnyHit,
    Intersection,
    Continuation,
    Direct,
}

impl Role {
    /// How the names of such programs begin.
    fn prefix(self) -> &'static str {
        match self {
            Self::RayGeneration => "__raygen__",
            Self::Miss => "__miss__",
            Self::ClosestHit => "__closesthit__",
            Self::AnyHit => "__anyhit__",
            Self::Intersection => "__intersection__",
            Self::Continuation => "__continuation_callable__",
            Self::Direct => "__direct_callable__",
        }
    }

    pub fn header_offset(self) -> usize {
        match self {
            Self::AnyHit => offset_of!(RecordHeader, any_hit),
            Self::Intersection => offset_of!(RecordHeader, intersection),
            Self::Continuation => offset_of!(RecordHeader, continuation),
            _ => offset_of!(RecordHeader, main),
        }
    }
}

#[derive(Clone)]
pub struct Program {
    pub role: Role,
    /// A hash of its module and name. So a header means the same in every pipeline, and a pipeline's
    /// code is the same in every run, which lets the driver cache it.
    pub id: u64,
    pub unit: Arc<Unit>,
    pub function: usize,
    pub payloads: u32,
}

impl Program {
    fn find(context: &Context, role: Role, entry: &Entry) -> Result<Option<Self>> {
        if entry.module == Handle::NULL {
            return ensure(entry.name.get().is_err(), "a program's name needs a module")
                .map(|()| None);
        }
        let module = Module::look_up_in(context, entry.module)?;
        let Module::Ptx(source) = &**module else {
            let rule = "a built-in module can only be an intersection program";
            return ensure(role == Role::Intersection, rule).map(|()| None);
        };
        let (name, prefix) = (entry.name.to_str()?, role.prefix());
        ensure(name.starts_with(prefix), format_args!("`{name}` must begin with `{prefix}`"))?;
        let missing = || Code::InvalidValue.because(format_args!("the module has no `{name}`"));
        let function = *source.unit.definitions.get(name).ok_or_else(missing)?;
        let id = xxh3_64_with_seed(name.as_bytes(), source.hash).max(1);
        Ok(Some(Self { role, id, unit: source.unit.clone(), function, payloads: source.payloads }))
    }

    pub fn is_callable(&self) -> bool {
        matches!(self.role, Role::Direct | Role::Continuation)
    }

    fn name(&self) -> &str {
        self.unit.name(self.function)
    }

    /// Its function's name in the linked PTX, where modules may have programs of one name.
    pub fn symbol(&self) -> String {
        format!("{}${:016x}", self.name(), self.id)
    }

    /// The name of a ray generation program's kernel, among a pipeline's programs.
    pub fn kernel(&self, all: &[Self]) -> String {
        match all.iter().filter(|other| other.name() == self.name()).count() {
            1 => format!("optix{}", self.name()),
            _ => format!("optix{}", self.symbol()),
        }
    }

    /// An estimate. It counts the module's largest helper, and the registers that a call may save.
    pub fn stack_bytes(&self) -> u32 {
        const SAVED_BYTES: u64 = 1024;
        let locals = self.unit.summaries.iter().zip(&self.unit.module.functions);
        let helpers = locals.filter(|(_, it)| !it.is_kernel).map(|(it, _)| it.local_bytes);
        let own = self.unit.summaries[self.function].local_bytes;
        u32::try_from(own + helpers.max().unwrap_or(0) + SAVED_BYTES).unwrap_or(u32::MAX)
    }
}

pub struct Group(pub Vec<Program>);
kind!(Group, "program group");

impl Group {
    fn new(context: &Context, description: &GroupDescription) -> Result<Self> {
        let roles: &[_] = match description.kind {
            // Cycles leaves the descriptions of the groups that it does not need as zeros.
            0 => &[],
            0x2421 => &[Role::RayGeneration],
            0x2422 => &[Role::Miss],
            0x2423 => return unsupported("exception programs"),
            0x2424 => &[Role::ClosestHit, Role::AnyHit, Role::Intersection],
            0x2425 => &[Role::Direct, Role::Continuation],
            other => {
                return Err(
                    Code::InvalidValue.because(format_args!("no group's kind is {other:#x}"))
                );
            }
        };
        ensure(description.flags == 0, "a program group has no flags")?;
        let find = |(&role, entry)| Program::find(context, role, entry).transpose();
        let programs: Vec<_> =
            roles.iter().zip(&description.entries).filter_map(find).collect::<Result<_>>()?;
        let needs_one = roles == [Role::RayGeneration] || roles.contains(&Role::Direct);
        ensure(!needs_one || !programs.is_empty(), "a group of this kind needs a program")?;
        Ok(Self(programs))
    }
}

/// The options only choose among payload types, whose words are all kept.
pub unsafe extern "C" fn create(
    context: Handle,
    descriptions: List<GroupDescription>,
    count: u32,
    _options: usize,
    log: OutList<c_char>,
    log_bytes: Option<&mut usize>,
    out: OutList<Handle>,
) -> Code {
    let make = || {
        let context = Context::look_up(context)?;
        ensure(count > 0 && !out.is_null(), "there must be groups, and room for them")?;
        // SAFETY: `count` is the length of the descriptions.
        let descriptions = unsafe { descriptions.slice(count as usize) }?;
        let groups: Vec<_> =
            descriptions.iter().map(|it| Group::new(&context, it)).collect::<Result<_>>()?;
        let handles: Vec<_> =
            groups.into_iter().map(|it| it.register(&context)).collect::<Result<_>>()?;
        // SAFETY: it is that of the results too.
        unsafe { out.fill(handles.len(), handles) }
    };
    // SAFETY: `log_bytes` is the size of `log`.
    boundary("optixProgramGroupCreate", || unsafe { Log(log, log_bytes).record(make()) })
}

pub extern "C" fn destroy(group: Handle) -> Code {
    boundary("optixProgramGroupDestroy", || Group::destroy(group))
}

/// The sizes are in the order of [`Role`].
pub extern "C" fn stack_size(group: Handle, out: Out<[u32; 7]>, _pipeline: Handle) -> Code {
    boundary("optixProgramGroupGetStackSize", || {
        let mut sizes = [0; 7];
        Group::look_up(group)?.0.iter().for_each(|it| sizes[it.role as usize] = it.stack_bytes());
        out.set(sizes)
    })
}

pub extern "C" fn pack_header(group: Handle, out: Out<[u8; size_of::<RecordHeader>()]>) -> Code {
    boundary("optixSbtRecordPackHeader", || {
        let mut header = [0; size_of::<RecordHeader>()];
        for program in &Group::look_up(group)?.0 {
            header[program.role.header_offset()..][..8].copy_from_slice(&program.id.to_le_bytes());
        }
        out.set(header)
    })
}
