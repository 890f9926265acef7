//! The encoding of the messages between the injected library and ocldbg. Both ends come from one build, so it has no
//! version.

pub type Bytes = Box<[u8]>;

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// `None` if the input ends early.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

impl Wire for usize {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.to_ne_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..size_of::<Self>())?.try_into().ok().map(Self::from_ne_bytes)
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().map(|&byte| byte != 0)
    }
}

impl Wire for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        out.extend(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = usize::take(input)?;
        input.split_off(..length).map(Into::into)
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        Bytes::from(self.as_bytes()).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Bytes::take(input)?.into()).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.len().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..usize::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

/// Declares structs, and enums whose variants hold one value, that can cross the wire.
macro_rules! wire {
    () => {};
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?,)* })
            }
        }

        wire! { $($rest)* }
    };
    ($(#[$meta:meta])* enum $name:ident { $($(#[$doc:meta])* $variant:ident($type:ty),)* } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub enum $name { $($(#[$doc])* $variant($type),)* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant(value) => {
                        stringify!($variant).to_owned().put(out);
                        value.put(out);
                    })*
                }
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                match String::take(input)?.as_str() {
                    $(stringify!($variant) => Wire::take(input).map(Self::$variant),)*
                    _ => None,
                }
            }
        }

        wire! { $($rest)* }
    };
}
pub(super) use wire;
