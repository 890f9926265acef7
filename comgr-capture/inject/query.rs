//! OpenCL's `clGet…Info` convention, for asking and for answering, and its pointer-and-count lists.

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use crate::api::{Api, Handle, INVALID_VALUE, SUCCESS, Status};
use crate::protocol::DeviceInfo;

pub const CL_DEVICE_PLATFORM: u32 = 0x1031;

/// Asks a `clGet…Info` function for the bytes of a value.
///
/// The arguments before the last three follow the function's name. They must be valid, so it is used in `unsafe`.
macro_rules! ask_for {
    ($api:ident.$function:ident($($argument:expr),*)) => {
        $crate::query::bytes(|size, value, needed| $api.$function($($argument,)* size, value, needed))
    };
}
pub(crate) use ask_for;

/// The bytes of a value.
pub struct Answer(pub Vec<u8>);

pub fn bytes(query: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> Option<Answer> {
    let mut size = 0;
    (query(0, ptr::null_mut(), &mut size) == SUCCESS).then_some(())?;
    let mut bytes = vec![0u8; size];
    (size == 0 || query(size, bytes.as_mut_ptr().cast(), ptr::null_mut()) == SUCCESS).then_some(Answer(bytes))
}

impl Answer {
    pub fn text(self) -> String {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }

    /// An unsigned integer of any width.
    pub fn number(self) -> usize {
        match self.0[..] {
            [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]) as usize,
            _ => self.numbers().first().copied().unwrap_or(0),
        }
    }

    pub fn numbers(self) -> Vec<usize> {
        self.0.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect()
    }

    pub fn handle(self) -> Handle {
        self.number() as Handle
    }

    pub fn handles(self) -> Vec<Handle> {
        self.numbers().into_iter().map(|address| address as Handle).collect()
    }
}

/// Answers a query with `bytes`.
///
/// # Safety
/// `value` is null or has room for `size` bytes, and `needed` is null or valid.
pub unsafe fn answer(bytes: &[u8], size: usize, value: *mut c_void, needed: *mut usize) -> Status {
    if !value.is_null() && size < bytes.len() {
        return INVALID_VALUE;
    }
    // SAFETY: the caller's promise, and the check above.
    unsafe {
        if !value.is_null() {
            ptr::copy_nonoverlapping(bytes.as_ptr(), value.cast(), bytes.len());
        }
        if let Some(needed) = needed.as_mut() {
            *needed = bytes.len();
        }
    }
    SUCCESS
}

/// # Safety
/// `items` is null or points to `count` items that outlive the result.
pub unsafe fn list<'a, T>(items: *const T, count: u32) -> &'a [T] {
    // SAFETY: the caller's promise.
    if items.is_null() { &[] } else { unsafe { slice::from_raw_parts(items, count as usize) } }
}

/// # Safety
/// `text` is null or a C string that outlives the result.
pub unsafe fn c_bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// # Safety
/// `device` is a device.
pub unsafe fn device_info(api: &Api, device: Handle) -> Option<DeviceInfo> {
    const CL_PLATFORM_NAME: u32 = 0x0902;
    const CL_DEVICE_TYPE: u32 = 0x1000;
    const CL_DEVICE_NAME: u32 = 0x102B;
    const CL_DRIVER_VERSION: u32 = 0x102D;
    const CL_DEVICE_TYPE_DEFAULT: usize = 1;
    const CL_DEVICE_TYPE_GPU: usize = 4;

    // SAFETY: the caller's promise. The platform is the device's own.
    unsafe {
        let platform = ask_for!(api.clGetDeviceInfo(device, CL_DEVICE_PLATFORM))?.handle();
        Some(DeviceInfo {
            platform: ask_for!(api.clGetPlatformInfo(platform, CL_PLATFORM_NAME))?.text(),
            name: ask_for!(api.clGetDeviceInfo(device, CL_DEVICE_NAME))?.text(),
            driver: ask_for!(api.clGetDeviceInfo(device, CL_DRIVER_VERSION))?.text(),
            gpu: ask_for!(api.clGetDeviceInfo(device, CL_DEVICE_TYPE))?.number() & !CL_DEVICE_TYPE_DEFAULT
                == CL_DEVICE_TYPE_GPU,
        })
    }
}
