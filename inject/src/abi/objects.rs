//! OpenCL's objects, borrowed and owned, and their `clGet…Info` queries.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use opencl_sys as cl;

use super::dispatch::{Error, Handle, Status};
use crate::protocol::DeviceInfo;

/// An object's address, by which it is known while it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(pub usize);

impl From<Handle> for Id {
    fn from(handle: Handle) -> Self {
        Self(handle as usize)
    }
}

pub trait Kind: Copy + Send + Sync + 'static {
    /// # Safety
    /// As for the `clGet…Info` of this kind.
    unsafe fn info(handle: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status;
}

/// A kind that we make or keep objects of.
pub trait Counted: Kind {
    /// # Safety
    /// The caller gives up a reference that it holds.
    unsafe fn release(handle: Handle) -> Status;
}

macro_rules! kinds {
    ($($kind:ident: $info:ident $(, $release:ident)?;)*) => {$(
        #[derive(Clone, Copy)]
        pub enum $kind {}

        impl Kind for $kind {
            unsafe fn info(handle: Handle, name: u32, size: usize, value: *mut c_void, needed: *mut usize) -> Status {
                // SAFETY: the caller's promise.
                unsafe { call!($info(handle, name, size, value, needed)) }
            }
        }

        $(impl Counted for $kind {
            unsafe fn release(handle: Handle) -> Status {
                // SAFETY: the caller's promise.
                unsafe { call!($release(handle)) }
            }
        })?
    )*};
}

kinds! {
    Platform: clGetPlatformInfo;
    Device: clGetDeviceInfo;
    Context: clGetContextInfo;
    Queue: clGetCommandQueueInfo;
    Sampler: clGetSamplerInfo;
    Memory: clGetMemObjectInfo, clReleaseMemObject;
    Program: clGetProgramInfo, clReleaseProgram;
    Kernel: clGetKernelInfo, clReleaseKernel;
    Event: clGetEventInfo, clReleaseEvent;
}

/// An object that lives for `'a`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ref<'a, K>(usize, PhantomData<&'a K>);

/// A device outlives its contexts, and it is kept only beside a program of one of them.
pub type DeviceRef = Ref<'static, Device>;

impl<'a, K: Kind> Ref<'a, K> {
    /// # Safety
    /// `handle` is an object of this kind that lives for `'a`, or the program has passed it for one.
    pub unsafe fn new(handle: Handle) -> Self {
        Self(handle as usize, PhantomData)
    }

    /// # Safety
    /// As for [`Self::new`], for each of `count` handles, if there is a list.
    pub unsafe fn list(handles: *const Handle, count: u32) -> &'a [Self] {
        // SAFETY: the caller's promise, and the type is a handle's address.
        unsafe { super::dispatch::list(handles.cast(), count) }
    }

    pub fn handle(self) -> Handle {
        self.0 as Handle
    }

    pub fn id(self) -> Id {
        Id(self.0)
    }

    pub fn info(self, name: u32) -> Option<Answer> {
        // SAFETY: the object lives, and `query` gives the room that it says.
        query(|size, value, needed| unsafe { K::info(self.handle(), name, size, value, needed) })
    }

    pub fn number(self, name: u32) -> Option<usize> {
        self.info(name).map(Answer::number)
    }

    /// The objects that a query names. It must be one that gives objects of that kind, which this one keeps alive.
    pub(super) fn related<'b, R>(self, name: u32) -> Option<Vec<Ref<'b, R>>> {
        let addresses = self.info(name)?.numbers().into_iter().filter(|&address| address != 0);
        Some(addresses.map(|address| Ref(address, PhantomData)).collect())
    }
}

/// An object that we hold one reference to.
pub struct Owned<K: Counted>(usize, PhantomData<K>);

impl<K: Counted> Owned<K> {
    /// Makes an object through `create`, which takes the place for the status.
    ///
    /// # Safety
    /// `create` gives null, or a reference to an object of this kind.
    pub(super) unsafe fn create(call: &'static str, create: impl FnOnce(*mut Status) -> Handle) -> Result<Self, Error> {
        let mut status = cl::CL_INVALID_OPERATION;
        match create(&raw mut status) as usize {
            0 => Err(Error { call, status }),
            address => Ok(Self(address, PhantomData)),
        }
    }

    /// # Safety
    /// The caller gives up a reference to an object of this kind.
    pub unsafe fn take(handle: Handle) -> Self {
        Self(handle as usize, PhantomData)
    }

    pub fn get(&self) -> Ref<'_, K> {
        Ref(self.0, PhantomData)
    }

    /// Gives the reference away.
    pub fn into_handle(self) -> Handle {
        std::mem::ManuallyDrop::new(self).0 as Handle
    }
}

impl<K: Counted> Drop for Owned<K> {
    fn drop(&mut self) {
        // SAFETY: we hold the reference. The runtime keeps the object for the commands that still use it.
        unsafe { K::release(self.0 as Handle) };
    }
}

/// The bytes of a value.
pub struct Answer(pub Vec<u8>);

/// Asks for a value's size, and then for the value.
pub(super) fn query(ask: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> Option<Answer> {
    let mut size = 0;
    (ask(0, null_mut(), &mut size) == cl::CL_SUCCESS).then_some(())?;
    let mut bytes = vec![0u8; size];
    (size == 0 || ask(size, bytes.as_mut_ptr().cast(), null_mut()) == cl::CL_SUCCESS).then_some(Answer(bytes))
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
}

impl DeviceRef {
    pub fn platform(self) -> Option<Ref<'static, Platform>> {
        self.related(cl::CL_DEVICE_PLATFORM)?.pop()
    }

    fn has_type(self, wanted: cl::cl_device_type) -> Option<bool> {
        Some(self.number(cl::CL_DEVICE_TYPE)? as u64 & !cl::CL_DEVICE_TYPE_DEFAULT == wanted)
    }

    pub fn is_cpu(self) -> bool {
        self.has_type(cl::CL_DEVICE_TYPE_CPU) == Some(true)
    }

    pub fn describe(self) -> Option<DeviceInfo> {
        Some(DeviceInfo {
            platform: self.platform()?.info(cl::CL_PLATFORM_NAME)?.text(),
            name: self.info(cl::CL_DEVICE_NAME)?.text(),
            driver: self.info(cl::CL_DRIVER_VERSION)?.text(),
            gpu: self.has_type(cl::CL_DEVICE_TYPE_GPU)?,
        })
    }
}

impl Ref<'_, Context> {
    pub fn devices(self) -> Option<Vec<DeviceRef>> {
        self.related(cl::CL_CONTEXT_DEVICES)
    }
}

impl<'a> Ref<'a, Queue> {
    pub fn device(self) -> Option<DeviceRef> {
        self.related(cl::CL_QUEUE_DEVICE)?.pop()
    }

    pub fn context(self) -> Option<Ref<'a, Context>> {
        self.related(cl::CL_QUEUE_CONTEXT)?.pop()
    }

    pub fn is_in_order(self) -> bool {
        self.number(cl::CL_QUEUE_PROPERTIES)
            .is_none_or(|it| it as u64 & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0)
    }

    pub fn flush(self) {
        // SAFETY: the queue lives.
        let _: Status = unsafe { call!(clFlush(self.handle())) };
    }

    pub fn finish(self) -> Result<(), Error> {
        // SAFETY: the queue lives.
        Error::check("clFinish", unsafe { call!(clFinish(self.handle())) })
    }
}

impl Ref<'_, Event> {
    pub fn retain(self) -> Owned<Event> {
        // SAFETY: the event lives.
        let _: Status = unsafe { call!(clRetainEvent(self.handle())) };
        Owned(self.0, PhantomData)
    }

    /// `CL_COMPLETE`, a greater number until then, or an error.
    pub fn status(self) -> Status {
        self.number(cl::CL_EVENT_COMMAND_EXECUTION_STATUS).map_or(cl::CL_INVALID_EVENT, |status| status as Status)
    }

    /// That of its queue. A user event has none.
    pub fn queue(self) -> Option<Id> {
        self.number(cl::CL_EVENT_COMMAND_QUEUE).map(Id)
    }

    /// One of the device's times for its command, in nanoseconds.
    pub fn time(self, name: u32) -> Option<u64> {
        let (mut time, size) = (0u64, size_of::<u64>());
        // SAFETY: the event lives, and the value has that room.
        let status: Status =
            unsafe { call!(clGetEventProfilingInfo(self.handle(), name, size, (&raw mut time).cast(), null_mut())) };
        (status == cl::CL_SUCCESS).then_some(time)
    }

    /// Has the runtime call `then` with the command's last status. If it will not, `then` gets that error at once.
    pub fn on_end<F: FnOnce(Status) + Send + 'static>(self, then: F) {
        unsafe extern "C" fn run<F: FnOnce(Status)>(_: Handle, status: Status, then: *mut c_void) {
            // SAFETY: it is called once, with what was boxed below.
            let then = unsafe { Box::from_raw(then.cast::<F>()) };
            super::system::guard(|| then(status));
        }
        let then = Box::into_raw(Box::new(then)).cast();
        // SAFETY: the event lives, and a runtime that refuses the callback does not call it.
        unsafe {
            match call!(clSetEventCallback(self.handle(), cl::CL_COMPLETE, Some(run::<F>), then)) {
                cl::CL_SUCCESS => {}
                error => run::<F>(self.handle(), error, then),
            }
        }
    }
}
