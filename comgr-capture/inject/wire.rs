//! The encoding of the messages between the injected library and ocldbg. Both ends come from one build, so it has no
//! version.

use std::io::{self, Read};

pub type Bytes = Box<[u8]>;

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// `None` if the input ends early.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

/// A message with its length before it.
pub fn frame(message: &impl Wire) -> Vec<u8> {
    let mut frame = vec![0; size_of::<usize>()];
    message.put(&mut frame);
    let length = (frame.len() - size_of::<usize>()).to_ne_bytes();
    frame[..length.len()].copy_from_slice(&length);
    frame
}

/// The bytes of the next message.
pub fn read_frame(mut from: impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut message) = ([0; size_of::<usize>()], Vec::new());
    from.read_exact(&mut length)?;
    let length = usize::from_ne_bytes(length);
    if from.take(length as u64).read_to_end(&mut message)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(message)
}

/// One byte, as an empty frame is a heartbeat.
impl Wire for () {
    fn put(&self, out: &mut Vec<u8>) {
        true.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        bool::take(input).map(drop)
    }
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
