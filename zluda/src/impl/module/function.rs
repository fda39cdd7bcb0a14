//! A kernel in a context: compiled and loaded when first needed.

use std::ffi::CString;
use std::sync::atomic::AtomicI64;

use jit::{Mapping, Variant};
use ptx::interface::{
    Abi, Hidden, KernelId, LDS_BYTES, MOST_SEPARATE_THREADS, Storage, VariableId,
};
use rustc_hash::FxHashMap;

use ffi::Argument;

use super::Module;
use super::library::{Kernel, Library};
use crate::r#impl::context::settings::check_cache_preference;
use crate::r#impl::context::{self, Context};
use crate::r#impl::device::attribute::WARP_SIZE;
use crate::r#impl::device::attribute::{MAX_RESIDENT_BLOCKS, MAX_THREADS};
use crate::r#impl::device::{Device, shared};
use crate::r#impl::driver;
use crate::r#impl::memory::reclaim;
use crate::r#impl::observer;
use crate::prelude::*;
use crate::sync::may_block;

pub struct Function {
    handle: Handle,
    pub module: Arc<Module>,
    id: KernelId,
    pub name: CString,
    /// A copy, and figures from it, since every launch reads them.
    interface: ptx::interface::Kernel,
    pub parameter_bytes: usize,
    /// The most threads that the PTX allows a block.
    pub declared_max_threads: u32,
    variants: Variants,
    wants_stand_in: OnceCell<bool>,
    tuning: Tuning,
    /// What `cuKernelSetAttribute` set for this device.
    inherited: Option<Arc<Tuning>>,
    pub legacy: Mutex<LegacyLaunch>,
}
object!(Function, InvalidHandle);

/// The variants that launches have asked for, as a list that only grows and so is read without a
/// lock. The first is the default one, which nearly every launch needs.
#[derive(Default)]
struct Variants {
    variant: Variant,
    /// A kernel that does not compile is not tried again.
    code: OnceCell<Result<Code>>,
    next: OnceCell<Box<Variants>>,
}

impl Variants {
    fn get(&self, variant: Variant) -> &OnceCell<Result<Code>> {
        let mut entry = self;
        while entry.variant != variant {
            entry = entry.next.get_or_init(|| Box::new(Self { variant, ..Self::default() }));
        }
        &entry.code
    }
}

/// The shape and parameters that the launch calls from before CUDA 4 keep in a function.
pub struct LegacyLaunch {
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: Vec<u8>,
}

impl Default for LegacyLaunch {
    fn default() -> Self {
        Self { block: [1; 3], shared_bytes: 0, parameters: Vec::new() }
    }
}

/// One variant, ready to launch.
pub struct Code {
    pub kernel: hip::Kernel,
    pub variant: Variant,
    pub abi: Abi,
    /// What it calls itself if it reports a misaligned access.
    pub number: u32,
    pub usage: hip::Usage,
}

impl Code {
    /// Whether the parameters are as aligned as the code has assumed.
    #[inline]
    pub fn is_aligned_with(&self, parameters: &[u8]) -> bool {
        let byte = |offset: u16| parameters.get(usize::from(offset)).unwrap_or(&0);
        self.abi.aligned_parameters.iter().all(|it| byte(it.offset) & it.mask == 0)
    }

    /// Whether a launch with this much dynamic shared memory needs [`Variant::exceeds_lds`].
    #[inline]
    pub fn exceeds_lds(&self, dynamic_bytes: u32) -> bool {
        self.abi.dynamic_shared_start.is_none()
            && dynamic_bytes > LDS_BYTES.saturating_sub(self.usage.shared_bytes)
    }

    /// Whether a block of this size needs [`Mapping::Paired`].
    #[inline]
    pub fn lacks_waves_for(&self, threads: u32) -> bool {
        self.abi.separates_warps && threads > MOST_SEPARATE_THREADS
    }

    /// As CUDA reports them, within what NVIDIA's GPUs have.
    pub fn registers(&self) -> u32 {
        self.usage.registers.clamp(1, 255)
    }

    pub fn local_bytes(&self) -> u32 {
        if self.variant.is_stand_in {
            self.abi.declared_local_bytes
        } else {
            self.usage.private_bytes
        }
    }

    /// What a dispatch asks for in place of a block.
    #[inline]
    pub fn workgroup(&self, block @ [x, y, z]: [u32; 3]) -> [u32; 3] {
        if self.abi.separates_warps { [64, (x * y * z).div_ceil(WARP_SIZE), 1] } else { block }
    }

    /// The LDS that a dispatch asks for, besides what the code object does.
    #[inline]
    pub fn dynamic_lds_bytes(&self, dynamic_bytes: u32) -> u32 {
        if self.abi.dynamic_shared_start.is_some() { LDS_BYTES } else { dynamic_bytes }
    }
}

/// The attributes that a program has set.
pub struct Tuning([AtomicI64; CU_FUNC_ATTRIBUTE_MAX as usize]);

impl Tuning {
    const UNSET: i64 = i64::MIN;

    pub fn new() -> Self {
        Self([const { AtomicI64::new(Self::UNSET) }; _])
    }

    pub fn get(&self, attribute: CUfunction_attribute) -> Option<c_int> {
        self.0.get(attribute as usize)?.load(Relaxed).try_into().ok()
    }

    /// `shared` tells how much shared memory the kernel takes for itself, and may compile it.
    pub fn set(
        &self,
        attribute: CUfunction_attribute,
        value: c_int,
        shared: impl FnOnce() -> Result<SharedMemory>,
    ) -> Result {
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => shared()?.check_opt_in(value)?,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                ensure((-1..=100).contains(&value))?
            }
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH..=CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => {
                ensure(value >= 0)?;
                if value > 1 {
                    return unsupported("clusters of more than one block");
                }
            }
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
            | CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => {
                ensure((0..=2).contains(&value))?
            }
            _ => return Err(Error::InvalidValue),
        }
        self.0[attribute as usize].store(value.into(), Relaxed);
        Ok(())
    }
}

pub struct SharedMemory {
    kernel: String,
    fixed: u32,
    available: u32,
}

impl SharedMemory {
    fn check_opt_in(&self, dynamic: c_int) -> Result {
        let Self { kernel, fixed, available } = self;
        let wanted = u32::try_from(dynamic).map_err(|_| Error::InvalidValue)? + fixed;
        if wanted > *available {
            host::log::error(format_args!(
                "{kernel} asks for {wanted} bytes of shared memory, and the GPU has {available}"
            ));
        }
        ensure(wanted <= *available)
    }
}

impl Argument<'_, CUfunction, Error> for Arc<Function> {
    unsafe fn from_raw(&raw: &CUfunction) -> Result<Self> {
        Function::find(raw).or_else(|_| Kernel::find(raw)?.function_in(&context::current()?))
    }
}

impl Function {
    pub(super) fn new(module: &Arc<Module>, id: KernelId) -> Result<Arc<Self>> {
        let library = module.library.map(Library::get).transpose()?;
        let inherited = library
            .map(|library| Ok::<_, Error>(library.kernel(id)?.tuning(module.context.device)));
        let inherited = inherited.transpose()?;
        let interface = module.program.kernel(id).clone();
        let bound =
            interface.required_threads.or(interface.max_threads).unwrap_or([MAX_THREADS; 3]);
        Self::table().insert(|handle| Self {
            handle,
            module: module.clone(),
            id,
            name: module.program.kernel_name(id),
            parameter_bytes: interface.parameter_bytes() as usize,
            declared_max_threads: bound.into_iter().fold(1, u32::saturating_mul).min(MAX_THREADS),
            interface,
            variants: Variants::default(),
            wants_stand_in: OnceCell::new(),
            tuning: Tuning::new(),
            inherited,
            legacy: Mutex::default(),
        })
    }

    /// What a `CUfunction`, which may really be a `CUkernel`, means in a context.
    #[inline(always)]
    pub fn resolve(raw: CUfunction, context: &Arc<Context>) -> Result<Borrowed<Self>> {
        let handle = Handle::of(raw);
        let of_kernel = |_| Kernel::borrow(handle)?.function_in(context).map(Borrowed::from);
        let function = Self::borrow(handle).or_else(of_kernel)?;
        require(function.module.context.shares_with(context), Error::InvalidHandle)
            .map(|()| function)
    }

    /// The library's kernel that this is an instance of, or null.
    pub fn kernel_handle(&self) -> CUkernel {
        let library = self.module.library.and_then(|library| Library::get(library).ok());
        let kernel = library.and_then(|library| library.kernel(self.id).ok());
        kernel.map_or(std::ptr::null_mut(), |kernel| kernel.raw())
    }

    pub fn interface(&self) -> &ptx::interface::Kernel {
        &self.interface
    }

    pub fn device(&self) -> &'static Device {
        self.module.context.device
    }

    pub fn code(&self) -> Result<&Code> {
        self.variant(Variant::default())
    }

    /// The variant that answers questions. A program may ask about far more kernels than it launches,
    /// so for a large one that is a stand-in, which has room for no more blocks than the real code.
    pub fn outline(&self) -> Result<&Code> {
        let ask = || -> Result<_> {
            may_block();
            Ok(driver::get()?.jit.wants_stand_in(&self.module.program.code, self.id)?)
        };
        let is_stand_in = *self.wants_stand_in.get_or_try_init(ask)?;
        self.variant(Variant { is_stand_in, ..Variant::default() })
    }

    pub fn variant(&self, variant: Variant) -> Result<&Code> {
        let compile = || -> Result<_> {
            may_block();
            let (jit, program) = (&driver::get()?.jit, &self.module.program.code);
            match jit.compile_for_launch(program, self.id, &self.device().target, variant) {
                Ok(compiled) => self.load(compiled, variant).map(Ok),
                Err(error @ jit::Error::Ptx(_)) => Ok(Err(error.into())),
                Err(error) => Err(error.into()),
            }
        };
        let code =
            self.variants.get(variant).get_or_try_init(|| observer::report_compile(compile))?;
        code.as_ref().map_err(|&error| error)
    }

    fn load(&self, compiled: jit::Code, variant: Variant) -> Result<Code> {
        let Module { context, program, .. } = &*self.module;
        if compiled.abi.uses_heap {
            let size = context.settings.lock().heap_bytes;
            reclaim::with_room(context.device, size, || context.prepare_heap())?;
        }
        if compiled.abi.dynamic_shared_start.is_some() {
            let size = context.device.slabs().total_bytes();
            reclaim::with_room(context.device, size, || context.slabs())?;
        }
        let number = match compiled.abi.hidden.contains(&Hidden::KernelNumber) {
            true => context.runtime()?.number_kernel(&program.code, self.id),
            false => 0,
        };
        let address = |id: VariableId| match program.interface().variables[id.0 as usize].storage {
            Storage::Runtime => Ok(context.runtime()?.address()),
            _ => Ok(self.module.variables()?.address(id)),
        };
        let addresses = compiled.abi.addresses.iter().map(|&id| address(id).map(|at| (id, at)));
        let addresses: FxHashMap<_, _> = addresses.collect::<Result<_>>()?;
        let elf = compiled.with_addresses(|id| addresses[&id]);
        let symbol = CString::new(compiled.abi.symbol.as_bytes()).map_err(|_| Error::InvalidPtx)?;
        let kernel = hip::Kernel::load(context.device.gpu, &elf, &symbol)?;
        let (usage, interface) = (kernel.usage(context.device.gpu)?, self.interface());
        host::log::debug(format_args!(
            "{}: from PTX for compute_{}, with {} registers, {} bytes shared and {} of stack",
            interface.name,
            interface.ptx_target,
            usage.registers,
            usage.shared_bytes,
            usage.private_bytes
        ));
        Ok(Code { usage, kernel, variant, abi: compiled.abi, number })
    }

    /// Names the PTX instruction at which a kernel has stopped, if it is a variant of this one.
    pub(super) fn explain(&self, stop: &jit::Stop) -> Option<String> {
        let (jit, program) = (&driver::get().ok()?.jit, &self.module.program.code);
        let all = std::iter::successors(Some(&self.variants), |it| it.next.get().map(Box::as_ref));
        let mut loaded =
            all.filter(|it| !it.variant.is_stand_in && matches!(it.code.get(), Some(Ok(_))));
        loaded.find_map(|it| jit.explain(program, self.id, &self.device().target, it.variant, stop))
    }

    fn tuned(&self, attribute: CUfunction_attribute) -> Option<c_int> {
        self.tuning.get(attribute).or_else(|| self.inherited.as_ref()?.get(attribute))
    }

    pub fn max_threads(&self) -> Result<u32> {
        Ok(self.declared_max_threads.min(self.outline()?.usage.max_threads))
    }

    pub fn max_dynamic_shared_bytes(&self, code: &Code) -> u32 {
        let opted_in = self.tuned(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
        opted_in.map_or(shared::DEFAULT_BYTES.saturating_sub(code.abi.shared_bytes), |bytes| {
            bytes as u32
        })
    }

    /// How many blocks fit in one multiprocessor at once. A shape that could not be launched has none.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: usize) -> Result<u32> {
        self.resident_blocks_of(self.outline()?, threads, shared_bytes)
    }

    /// The same by the default variant, or by its stand-in.
    pub fn resident_blocks_of(
        &self,
        code: &Code,
        threads: u32,
        shared_bytes: usize,
    ) -> Result<u32> {
        if threads > self.declared_max_threads.min(code.usage.max_threads)
            || shared_bytes > self.max_dynamic_shared_bytes(code) as usize
        {
            return Ok(0);
        }
        let (device, dynamic_bytes) = (self.device(), shared_bytes as u32);
        let exceeds_lds = code.exceeds_lds(dynamic_bytes);
        let mapping = if code.lacks_waves_for(threads) { Mapping::Paired } else { Mapping::Chosen };
        let code = self.variant(Variant { exceeds_lds, mapping, ..code.variant })?;
        let threads = code.workgroup([threads, 1, 1]).iter().product();
        let lds_bytes = code.dynamic_lds_bytes(dynamic_bytes) as usize;
        let in_all = code.kernel.resident_blocks(device.gpu, threads, lds_bytes)?;
        // Programs check this against the shared memory that the device reports.
        let each = code.abi.shared_bytes + dynamic_bytes + device.reserved_shared_bytes();
        let by_memory = device.multiprocessor_shared_bytes() / each.max(1);
        Ok((in_all / device.multiprocessors()).min(by_memory).min(MAX_RESIDENT_BLOCKS))
    }

    pub fn shared_memory(&self) -> Result<SharedMemory> {
        Ok(SharedMemory {
            kernel: self.interface().name.clone(),
            fixed: self.outline()?.abi.shared_bytes,
            available: self.device().max_shared_bytes(),
        })
    }

    /// Compiles the kernel only for what its interface cannot tell.
    pub fn attribute(&self, attribute: CUfunction_attribute) -> Result<c_int> {
        let constants = self.module.program.interface().variables.iter();
        let constants = constants.filter(|variable| variable.storage == Storage::Const);
        Ok(match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => self.max_threads()? as c_int,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => self.outline()?.abi.shared_bytes as c_int,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => constants.map(|it| it.size).sum::<u64>() as c_int,
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => match self.variants.code.get() {
                // Only the real code shows its spills.
                Some(Ok(code)) => code.local_bytes() as c_int,
                _ => self.outline()?.local_bytes() as c_int,
            },
            CU_FUNC_ATTRIBUTE_NUM_REGS => self.outline()?.registers() as c_int,
            CU_FUNC_ATTRIBUTE_PTX_VERSION => self.interface().ptx_target as c_int,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => self.device().capability as c_int,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                self.max_dynamic_shared_bytes(self.outline()?) as c_int
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                self.tuned(attribute).unwrap_or(-1)
            }
            _ if attribute < CU_FUNC_ATTRIBUTE_MAX => self.tuned(attribute).unwrap_or(0),
            _ => return Err(Error::InvalidValue),
        })
    }
}

pub fn attribute(
    out: Out<c_int>,
    attribute: CUfunction_attribute,
    function: Arc<Function>,
) -> Result {
    out.set(function.attribute(attribute)?)
}

pub fn set_attribute(
    function: Arc<Function>,
    attribute: CUfunction_attribute,
    value: c_int,
) -> Result {
    function.tuning.set(attribute, value, || function.shared_memory())
}

pub fn set_cache_preference(_: Arc<Function>, preference: CUfunc_cache) -> Result {
    check_cache_preference(preference)
}

pub fn set_bank_size(_: Arc<Function>, size: CUsharedconfig) -> Result {
    ensure(size <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE)
}

pub fn module(
    out: Out<CUmodule>,
    OrInvalidValue(function): OrInvalidValue<Arc<Function>>,
) -> Result {
    out.set(function.module.raw())
}

pub fn name(
    out: Out<*const c_char>,
    OrInvalidValue(function): OrInvalidValue<Arc<Function>>,
) -> Result {
    out.set(function.name.as_ptr())
}

pub fn describe_parameter(
    kernel: &ptx::interface::Kernel,
    index: usize,
    offset: Out<usize>,
    size: MaybeOut<usize>,
) -> Result {
    let parameter = kernel.parameters.get(index).ok_or(Error::InvalidValue)?;
    size.set(parameter.size as usize);
    offset.set(parameter.offset as usize)
}

pub fn parameter(
    OrInvalidValue(function): OrInvalidValue<Arc<Function>>,
    index: usize,
    offset: Out<usize>,
    size: MaybeOut<usize>,
) -> Result {
    describe_parameter(function.interface(), index, offset, size)
}

pub fn parameter_count(
    OrInvalidValue(function): OrInvalidValue<Arc<Function>>,
    out: Out<usize>,
) -> Result {
    out.set(function.interface().parameters.len())
}

pub fn is_loaded(out: Out<CUfunctionLoadingState>, function: Arc<Function>) -> Result {
    out.set(match function.variants.get(Variant::default()).get() {
        Some(Ok(_)) => CU_FUNCTION_LOADING_STATE_LOADED,
        _ => CU_FUNCTION_LOADING_STATE_UNLOADED,
    })
}

pub fn load(function: Arc<Function>) -> Result {
    function.code().map(drop)
}
