//! The table that says what serves each of a library's symbols.

/// Defines a function for each symbol, with the signature of NVIDIA's header, and `TABLE`.
///
/// ```ignore
/// bindings! {
///     rocm: ROCBLAS;
///     implemented {
///         cublasSetStream_v2 => handle::set_stream;
///         cublasSgemm_v2 | cublasSgemm_v2_64 => level3::gemm(F32);
///     }
///     forwarded {
///         (n, alpha: Scalar, x: Device, incx) {
///             cublasSscal_v2 => rocblas_sscal else level1::scale(F32, F32);
///         }
///     }
///     refused {
///         "cublas*Logger*" => c"zluda has no logger of NVIDIA's";
///     }
/// }
/// ```
///
/// A row's function gets the arguments that the row gives, and then the C arguments, each converted
/// by [`Argument`](crate::Argument). So a function that disagrees with the header does not compile.
///
/// | Section, in this order | Its symbols |
/// | --- | --- |
/// | `implemented` | Call a function that returns a `Result` |
/// | `without_status` | Call a function that returns what C does. A failure gives zero |
/// | `no_effect` | As `implemented`, for hints that nothing uses |
/// | `forwarded` | Go straight to ROCm's function, or to ours if that is absent |
/// | `forwarded_only` | Go straight to ROCm's function, or are refused if that is absent |
/// | `refused` | Patterns that give the reason for symbols with no row |
///
/// The first line names the library of ROCm's that symbols need, if any do.
/// [`forward`](crate::forward) describes the list before a group of forwarded rows. The module must
/// have in scope `signature!` and the types from `library_types`, a `status::of` that makes a
/// `Result` into the library's status and, if it forwards, the library's `Handle`.
#[macro_export]
macro_rules! bindings {
    (
        $(rocm: $backend:path;)?
        implemented { $($($own:ident)|+ => $($own_path:ident)::+ $(($($own_given:tt)*))?;)* }
        $(without_status {
            $($($value:ident)|+ => $($value_path:ident)::+ $(($($value_given:tt)*))?;)*
        })?
        $(no_effect {
            $($($hint:ident)|+ => $($hint_path:ident)::+ $(($($hint_given:tt)*))?;)*
        })?
        $(forwarded {$(
            ($($roles:tt)*) $(as $passed:tt)? {
                $($forwarded:ident => $function:ident else $($path:ident)::+ $(($($given:tt)*))?;)*
            }
        )*})?
        $(forwarded_only {$(
            ($($only_roles:tt)*) $(as $only_passed:tt)? { $($only:ident => $only_function:ident;)* }
        )*})?
        $(refused { $($($pattern:literal)|+ => $reason:literal;)* })?
    ) => {
        $($crate::bind!(@row [$($own)+] { status ($($own_path)::+ $(($($own_given)*))?) });)*
        $($($crate::bind!(@row [$($value)+] { value ($($value_path)::+ $(($($value_given)*))?) });)*)?
        $($($crate::bind!(@row [$($hint)+] { status ($($hint_path)::+ $(($($hint_given)*))?) });)*)?
        $($($crate::bind!(
            @group [($($roles)*) $($passed)?] $($forwarded $function ($($path)::+ $(($($given)*))?))*
        );)*)?
        $($($crate::bind!(@group [($($only_roles)*) $($only_passed)?] $($only $only_function ())*);)*)?

        pub static TABLE: $crate::export::Table = {
            use $crate::export::Support;
            $crate::export::Table {
                bound: &[
                    $($((stringify!($own), Support::Implemented),)+)*
                    $($($((stringify!($value), Support::Implemented),)+)*)?
                    $($($((stringify!($hint), Support::NoEffect),)+)*)?
                    $($($((stringify!($forwarded), Support::Forwarded),)*)*)?
                    $($($((stringify!($only), Support::NeedsRocm),)*)*)?
                ],
                refused: &[$($($(($pattern, $reason),)+)*)?],
                rocm_absence: || None $(.or($backend.absence()))?,
            }
        };
    };
}

/// The steps of [`bindings!`]. `signature!` puts each symbol's signature before what it is given.
#[doc(hidden)]
#[macro_export]
macro_rules! bind {
    (@row [$($symbol:ident)+] $target:tt) => {
        $(signature!($symbol, $crate::bind, $target);)+
    };
    (@group $roles:tt $($symbol:ident $function:ident $fallback:tt)*) => {
        $(signature!($symbol, $crate::bind, { forward $roles $function $fallback });)*
    };

    (fn $symbol:ident($($name:ident: $type:ty),*) -> $returns:ty; { status $target:tt }) => {
        /// # Safety
        /// The arguments must be valid as NVIDIA's manual requires.
        #[allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
        pub unsafe fn $symbol(release: &$crate::export::Release, $($name: $type),*) -> $returns {
            let body = || $crate::bind!(@call release $target $($name)*);
            status::of(release.call(stringify!($symbol), &body), release.version)
        }
    };
    (fn $symbol:ident($($name:ident: $type:ty),*) -> $returns:ty; { value $target:tt }) => {
        /// # Safety
        /// The arguments must be valid as NVIDIA's manual requires.
        #[allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
        pub unsafe fn $symbol(release: &$crate::export::Release, $($name: $type),*) -> $returns {
            let body = || Ok($crate::bind!(@call release $target $($name)*));
            // The result is an integer or a pointer, so zero is one of its values.
            release.run(stringify!($symbol), body).unwrap_or(std::mem::zeroed())
        }
    };
    (
        fn $symbol:ident($handle:ident: $handle_type:ty $(, $_name:ident: $type:ty)*) -> $returns:ty;
        { forward [($($name:ident $(: $role:ty)?),*) $($passed:tt)?] $function:ident $fallback:tt }
    ) => {
        /// # Safety
        /// The arguments must be valid as NVIDIA's manual requires.
        #[allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
        pub unsafe fn $symbol(
            release: &$crate::export::Release, $handle: $handle_type, $($name: $type),*
        ) -> $returns {
            use $crate::forward::{Forwarder, Role};
            type Library = <Handle as Forwarder>::Library;
            let attempt = || -> $crate::Result<$crate::Attempt> {
                if Handle::library().is_none_or(|library| library.$function.is_none()) {
                    return Ok($crate::Attempt::Declined);
                }
                let handle: Handle = $crate::argument(&$handle)?;
                let mut call = handle.begin();
                $(let $name = <$crate::bind!(@role $($role)?) as Role<Library, $type>>
                    ::keep($name, &mut call)?;)*
                call.run(&handle, Box::new(move |library, handle| {
                    $(let $name = <$crate::bind!(@role $($role)?) as Role<Library, $type>>
                        ::pass(&$name);)*
                    Ok($crate::bind!(@rocm library.$function(handle) [$($name)*] $($passed)?)?)
                }))
            };
            let fallback = || $crate::bind!(@call release $fallback $handle $($name)*);
            let body = || attempt()?.or_else(fallback);
            status::of(release.call(stringify!($symbol), &body), release.version)
        }
    };

    (@call $release:ident () $($name:ident)*) => { $release.explain_refusal() };
    (@call $release:ident ($($path:ident)::+ $(($($given:expr),*))?) $($name:ident)*) => {
        $($path)::+($($($given,)*)? $($crate::argument(&$name)?),*)
    };
    (@role) => { $crate::forward::Value };
    (@role $role:ty) => { $role };
    (@rocm $library:ident.$function:ident($handle:ident) [$($name:ident)*]) => {
        $library.$function($handle, $($name),*)
    };
    (@rocm $library:ident.$function:ident($handle:ident) $names:tt ($($passed:expr),* $(,)?)) => {
        $library.$function($handle, $($passed),*)
    };
}
