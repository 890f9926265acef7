//! A caller of every public item of the released libraries. It stops compiling if their API breaks.
#![allow(dead_code, reason = "it is only compiled")]
#![allow(clippy::let_and_return, reason = "a value that is returned directly may be coerced")]

use std::panic::{RefUnwindSafe, UnwindSafe};

/// Each function takes these arguments, and returns exactly this type.
macro_rules! functions {
    ($(fn $($path:ident)::+ $(<$life:lifetime>)? ($($name:ident: $type:ty),*) -> $result:ty;)*) => {$(
        const _: () = {
            fn call<$($life)?>($($name: $type),*) -> ($result,) {
                let returned = ($($path)::+($($name),*),);
                returned
            }
        };
    )*};
}

/// Each struct has these public fields, and they can be moved out of it.
macro_rules! fields {
    ($($name:ident $(<$life:lifetime>)? { $($field:ident: $type:ty),* })*) => {$(
        const _: () = {
            #[allow(clippy::type_complexity, reason = "one member for each field")]
            fn take<$($life)?>(it: $name<$($life)?>) -> ($($type,)*) {
                let fields = ($(it.$field,)*);
                fields
            }
        };
    )*};
}

/// Each enum has these variants, which cast to these positions. Unless its list ends in `..`, it has no others.
macro_rules! plain_enums {
    ($($name:ident $variants:tt)*) => {$(plain_enum!($name $variants);)*};
}

macro_rules! plain_enum {
    ($name:ident { $($variant:ident,)* .. }) => {
        const _: () = {
            let mut position = 0;
            $(
                assert!($name::$variant as usize == position);
                position += 1;
            )*
            _ = position;
        };
    };
    ($name:ident { $($variant:ident),* }) => {
        plain_enum!($name { $($variant,)* .. });
        const _: fn($name) = |($($name::$variant)|*)| {};
    };
}

/// Each type implements these traits.
macro_rules! traits {
    ($($type:ty: [$($bounds:tt)*])*) => {$(
        const _: fn() = {
            fn implements<T: $($bounds)*>() {}
            implements::<$type>
        };
    )*};
}

/// All the traits that the compiler implements unasked, and that a new private field can take away.
trait Auto: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}

impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Auto for T {}

mod comgr_capture;
mod dwarf_check;
