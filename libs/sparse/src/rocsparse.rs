//! rocSPARSE's handle and descriptors. It numbers most things as cuSPARSE does.

use library_common::{
    Backend, Error, Forwarded, Object, Owned, Result, Stream, Twin, Type, call, ensure, unsupported,
};

use crate::dense::{Dense, Order};
use crate::handle::{Handle, Operation};
use crate::legacy::Description;
use crate::sparse::{Format, Sparse, index_code};
use crate::status::ZERO_PIVOT;

pub static ROCSPARSE: Backend =
    Backend::new("rocSPARSE", "rocsparse", &[1], |status| match status {
        3 | 4 | 7 | 11 => Error::InvalidValue,
        2 | 8 | 12 => Error::NotSupported,
        5 => Error::OutOfMemory,
        9 => ZERO_PIVOT,
        _ => Error::Execution,
    });

/// The stages of its generic calls.
pub const BUFFER_SIZE: i32 = 1;
pub const PREPARE: i32 = 2;
pub const COMPUTE: i32 = 3;

const TYPES: [(Type, i32, char); 4] =
    [(Type::F32, 151, 's'), (Type::F64, 152, 'd'), (Type::C32, 154, 'c'), (Type::C64, 155, 'z')];

/// Its number for a type, and its letter.
pub fn describe_type(ty: Type) -> Option<(i32, char)> {
    TYPES.iter().find(|row| row.0 == ty).map(|row| (row.1, row.2))
}

pub fn type_code(ty: Type) -> Result<i32> {
    describe_type(ty)
        .map_or_else(|| unsupported(format_args!("values of type {ty:?}")), |row| Ok(row.0))
}

pub fn operation(operation: Operation) -> i32 {
    111 + operation as i32
}

impl Handle {
    fn with_rocsparse<T>(&self, action: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let create =
            || Owned::plain(&ROCSPARSE, "rocsparse_create_handle", "rocsparse_destroy_handle");
        self.rocsparse.with(create, |handle| {
            // SAFETY: the handle is live.
            unsafe {
                call!(ROCSPARSE, rocsparse_set_pointer_mode(handle, i32::from(self.on_device)))
            }?;
            action(handle)
        })
    }

    /// For a question that queues no work.
    pub(crate) fn ask<T>(&self, question: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        ROCSPARSE.need()?;
        Stream::select_gpu()?;
        self.with_rocsparse(question)
    }

    /// For a buffer's size.
    pub(crate) fn ask_size(
        &self,
        question: impl FnOnce(u64, *mut usize) -> Result,
    ) -> Result<usize> {
        let mut bytes = 0;
        self.ask(|handle| question(handle, &raw mut bytes)).map(|()| bytes)
    }

    pub(crate) fn enqueue(&self, task: impl Fn(u64) -> Result + Send + Sync + 'static) -> Result {
        ROCSPARSE.need()?;
        let this = self.clone();
        self.stream.native(move |stream| {
            this.with_rocsparse(|handle| {
                // SAFETY: the handle and the stream are live.
                unsafe { call!(ROCSPARSE, rocsparse_set_stream(handle, stream)) }?;
                let result = task(handle);
                // A question must not find a stream that has since been destroyed.
                // SAFETY: as above.
                result.and(unsafe { call!(ROCSPARSE, rocsparse_set_stream(handle, 0_u64)) })
            })
        })
    }

    /// For work that the host needs the result of.
    pub(crate) fn run_now(&self, task: impl Fn(u64) -> Result + Send + Sync + 'static) -> Result {
        if self.stream.is_capturing()? {
            return unsupported("a result on the host, during a capture");
        }
        self.enqueue(task)?;
        self.stream.synchronize()
    }
}

pub fn forward(twin: &'static Twin, words: &[u64]) -> Option<Result> {
    let forward = || {
        let (handle, mut kept) = (Handle::find(words[0] as _)?.lock().clone(), Vec::new());
        let translate = |role: &str, word: u64| match role {
            "description" => {
                Ok(kept.push_mut(Description::find(word as _)?.lock().to_rocsparse()?).raw)
            }
            _ => Ok(operation(Operation::new(word as i32)?) as u64),
        };
        // SAFETY: the words are the running call's.
        let call =
            unsafe { Forwarded::new(twin, words, (handle.stream, handle.on_device), translate) }?;
        let call = move |rocsparse| {
            let _descriptions = &kept;
            // SAFETY: the program keeps device memory valid.
            unsafe { call.call(&ROCSPARSE, rocsparse) }
        };
        let has = |wanted| twin.roles().any(|role| role == wanted);
        match () {
            () if has("size") => handle.ask(call),
            () if has("result") && !handle.on_device => handle.run_now(call),
            () => handle.enqueue(call),
        }
    };
    ROCSPARSE.has(twin.name).then(forward)
}

impl Sparse {
    pub(crate) fn to_rocsparse(self) -> Result<Owned> {
        let Self {
            size: [rows, columns],
            count,
            addresses: [first, second, values],
            base,
            batches,
            strides,
            ..
        } = self;
        let ([offsets, indices], ty) =
            ([0, 1].map(|which| index_code(self.types[which])), type_code(self.types[2])?);
        let (create, set_batch) = match self.format {
            Format::Csr => ("rocsparse_create_csr_descr", "rocsparse_csr_set_strided_batch"),
            Format::Csc => ("rocsparse_create_csc_descr", "rocsparse_csc_set_strided_batch"),
            Format::Coo => ("rocsparse_create_coo_descr", "rocsparse_coo_set_strided_batch"),
        };
        // SAFETY: these are the functions' parameters. COO's has one stride, and ignores a second.
        unsafe {
            let made =
                Owned::new(&ROCSPARSE, "rocsparse_destroy_spmat_descr", |out| match self.format {
                    Format::Coo => call!(
                        ROCSPARSE,
                        [create](
                            out, rows, columns, count, first, second, values, indices, base, ty
                        )
                    ),
                    _ => call!(
                        ROCSPARSE,
                        [create](
                            out, rows, columns, count, first, second, values, offsets, indices,
                            base, ty
                        )
                    ),
                })?;
            if batches > 1 {
                call!(ROCSPARSE, [set_batch](made.raw, batches, strides[0], strides[1]))?;
            }
            for (which, value) in (0_i32..).zip(&self.attributes) {
                call!(
                    ROCSPARSE,
                    rocsparse_spmat_set_attribute(
                        made.raw,
                        which,
                        std::ptr::from_ref(value),
                        4_usize
                    )
                )?;
            }
            Ok(made)
        }
    }
}

impl Dense {
    pub(crate) fn to_rocsparse(self) -> Result<Owned> {
        let Self { size: [rows, columns], leading, address, batches, stride, .. } = self;
        let (ty, order) = (type_code(self.ty)?, i32::from(self.order == Order::Columns));
        // SAFETY: these are the functions' parameters.
        unsafe {
            let made = Owned::new(&ROCSPARSE, "rocsparse_destroy_dnmat_descr", |out| {
                call!(
                    ROCSPARSE,
                    rocsparse_create_dnmat_descr(out, rows, columns, leading, address, ty, order)
                )
            })?;
            if batches > 1 {
                call!(ROCSPARSE, rocsparse_dnmat_set_strided_batch(made.raw, batches, stride))?;
            }
            Ok(made)
        }
    }

    pub(crate) fn to_rocsparse_vector(self) -> Result<Owned> {
        ensure(self.size[1] == 1)?;
        let ty = type_code(self.ty)?;
        // SAFETY: these are the function's parameters.
        Owned::new(&ROCSPARSE, "rocsparse_destroy_dnvec_descr", |out| unsafe {
            call!(ROCSPARSE, rocsparse_create_dnvec_descr(out, self.size[0], self.address, ty))
        })
    }
}
