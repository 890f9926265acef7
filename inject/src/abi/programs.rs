//! Programs and kernels.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use opencl_sys as cl;

use super::dispatch::{Error, Handle, Status};
use super::objects::{Answer, Context, DeviceRef, Id, Kernel, Memory, Owned, Program, Ref, query};

fn c_options(call: &'static str, options: &str) -> Result<CString, Error> {
    CString::new(options).map_err(|_| Error { call, status: cl::CL_INVALID_BUILD_OPTIONS })
}

impl<'a> Ref<'a, Program> {
    pub fn build(self, devices: &[DeviceRef], options: &str) -> Result<(), Error> {
        let (options, count) = (c_options("clBuildProgram", options)?, devices.len() as u32);
        // SAFETY: the objects live, a `Ref` is a handle, and the options are a C string.
        let status = unsafe {
            call!(clBuildProgram(self.handle(), count, devices.as_ptr().cast(), options.as_ptr(), None, null_mut()))
        };
        Error::check("clBuildProgram", status)
    }

    /// Each header has its name.
    pub fn compile(self, device: DeviceRef, options: &str, headers: &[(&[u8], Owned<Program>)]) -> Result<(), Error> {
        let (options, count) = (c_options("clCompileProgram", options)?, headers.len() as u32);
        let names: Vec<_> = headers.iter().map(|(name, _)| CString::new(*name).unwrap_or_default()).collect();
        let mut starts: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let handles: Vec<_> = headers.iter().map(|(_, header)| header.get().handle()).collect();
        let (handles, starts) = if count == 0 { (null(), null_mut()) } else { (handles.as_ptr(), starts.as_mut_ptr()) };
        let (program, device, options) = (self.handle(), device.handle(), options.as_ptr());
        // SAFETY: the objects live, both lists have `count` entries, and the options and the names are C strings.
        let status =
            unsafe { call!(clCompileProgram(program, 1, &device, options, count, handles, starts, None, null_mut())) };
        Error::check("clCompileProgram", status)
    }

    pub fn context(self) -> Option<Ref<'a, Context>> {
        self.related(cl::CL_PROGRAM_CONTEXT)?.pop()
    }

    pub fn devices(self) -> Option<Vec<DeviceRef>> {
        self.related(cl::CL_PROGRAM_DEVICES)
    }

    /// With semicolons between them.
    pub fn kernel_names(self) -> String {
        self.info(cl::CL_PROGRAM_KERNEL_NAMES).map(Answer::text).unwrap_or_default()
    }

    pub fn build_info(self, device: DeviceRef, name: u32) -> Option<Answer> {
        // SAFETY: both objects live, and `query` gives the room that it says.
        query(|size, value, needed| unsafe {
            call!(clGetProgramBuildInfo(self.handle(), device.handle(), name, size, value, needed))
        })
    }

    /// The binary for each of its devices.
    pub fn binaries(self) -> Option<Vec<(Id, Vec<u8>)>> {
        let (devices, sizes) = (self.devices()?, self.info(cl::CL_PROGRAM_BINARY_SIZES)?.numbers());
        let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let room = |binary: &mut Vec<u8>| if binary.is_empty() { null_mut() } else { binary.as_mut_ptr() };
        let mut pointers: Vec<_> = binaries.iter_mut().map(room).collect();
        let (size, value) = (size_of_val(&pointers[..]), pointers.as_mut_ptr().cast());
        // SAFETY: the program lives, and each pointer has the room that the runtime asked for.
        let status: Status =
            unsafe { call!(clGetProgramInfo(self.handle(), cl::CL_PROGRAM_BINARIES, size, value, null_mut())) };
        (status == cl::CL_SUCCESS).then(|| devices.into_iter().map(Ref::id).zip(binaries).collect())
    }

    pub fn kernel(self, name: &str) -> Option<Owned<Kernel>> {
        let name = CString::new(name).ok()?;
        // SAFETY: the program lives, and the name is a C string.
        unsafe { Owned::create("clCreateKernel", |status| call!(clCreateKernel(self.handle(), name.as_ptr(), status))) }
            .ok()
    }
}

impl Ref<'_, Context> {
    /// Makes a program of one binary for each device, and builds it.
    pub fn load(self, binaries: &[(DeviceRef, &[u8])], options: &str) -> Result<Owned<Program>, Error> {
        let devices: Vec<_> = binaries.iter().map(|&(device, _)| device).collect();
        let (lengths, starts): (Vec<_>, Vec<_>) = binaries.iter().map(|(_, it)| (it.len(), it.as_ptr())).unzip();
        let (count, handles) = (devices.len() as u32, devices.as_ptr().cast());
        // SAFETY: the objects live, a `Ref` is a handle, and each list has `count` entries.
        let program = unsafe {
            Owned::<Program>::create("clCreateProgramWithBinary", |status| {
                let (lengths, starts) = (lengths.as_ptr(), starts.as_ptr().cast_mut());
                call!(clCreateProgramWithBinary(self.handle(), count, handles, lengths, starts, null_mut(), status))
            })
        }?;
        program.get().build(&devices, options).map(|()| program)
    }

    pub fn program(self, text: &[u8]) -> Result<Owned<Program>, Error> {
        // A length of 0 would mean that a NUL ends the text.
        let text = if text.is_empty() { b"\n" } else { text };
        let mut start = text.as_ptr().cast();
        // SAFETY: the context lives, and the one text has the length that is given.
        unsafe {
            Owned::create("clCreateProgramWithSource", |status| {
                call!(clCreateProgramWithSource(self.handle(), 1, &mut start, &text.len(), status))
            })
        }
    }

    pub fn link(self, device: DeviceRef, options: &str, inputs: &[Owned<Program>]) -> Result<Owned<Program>, Error> {
        let (options, count) = (c_options("clLinkProgram", options)?, inputs.len() as u32);
        let inputs: Vec<_> = inputs.iter().map(|input| input.get().handle()).collect();
        let (device, options, inputs, mut status) = (device.handle(), options.as_ptr(), inputs.as_ptr(), 0);
        // SAFETY: the objects live, there are `count` inputs, and the options are a C string.
        let program = unsafe {
            Owned::create("clLinkProgram", |place| {
                let made =
                    call!(clLinkProgram(self.handle(), 1, &device, options, count, inputs, None, null_mut(), place));
                status = *place;
                made
            })
        }?;
        // A link that fails may still give a program.
        Error::check("clLinkProgram", status).map(|()| program)
    }
}

impl Ref<'_, Kernel> {
    pub fn name(self) -> Option<String> {
        self.info(cl::CL_KERNEL_FUNCTION_NAME).map(Answer::text)
    }

    pub fn group_info(self, device: DeviceRef, name: u32) -> Option<Answer> {
        // SAFETY: both objects live, and `query` gives the room that it says.
        query(|size, value, needed| unsafe {
            call!(clGetKernelWorkGroupInfo(self.handle(), device.handle(), name, size, value, needed))
        })
    }

    /// The same for a number. It is 0 if there is no answer.
    pub fn figure(self, device: DeviceRef, name: u32) -> usize {
        self.group_info(device, name).map_or(0, Answer::number)
    }

    pub fn argument_info(self, index: u32, name: u32) -> Option<Answer> {
        // SAFETY: the kernel lives, and `query` gives the room that it says.
        query(|size, value, needed| unsafe {
            call!(clGetKernelArgInfo(self.handle(), index, name, size, value, needed))
        })
    }

    /// The size of its sub-groups in a work-group of this shape, if the device has any.
    pub fn sub_group_size(self, device: DeviceRef, local: &[usize]) -> Option<usize> {
        // The query is newer than OpenCL 1.2, and a runtime without it leaves its place in the table empty.
        device.number(cl::CL_DEVICE_MAX_NUM_SUB_GROUPS).filter(|&most| most > 0)?;
        let (kernel, device, name) = (self.handle(), device.handle(), cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE);
        let (length, local, mut size) = (size_of_val(local), local.as_ptr().cast(), 0usize);
        let (room, place) = (size_of::<usize>(), (&raw mut size).cast());
        // SAFETY: both objects live, and the input and the place have the sizes that are given.
        let status: Status =
            unsafe { call!(clGetKernelSubGroupInfo(kernel, device, name, length, local, room, place, null_mut())) };
        (status == cl::CL_SUCCESS).then_some(size)
    }

    /// Sets an argument to these bytes or, without any, to a size.
    ///
    /// # Safety
    /// If the parameter takes an object, the bytes are the handle of one that lives.
    pub unsafe fn set_bytes(self, index: u32, size: usize, bytes: Option<&[u8]>) -> Result<(), Error> {
        let (size, value) = bytes.map_or((size, std::ptr::null()), |bytes| (bytes.len(), bytes.as_ptr().cast()));
        // SAFETY: the caller's promise, and the value has the size that is given.
        Error::check("clSetKernelArg", unsafe { call!(clSetKernelArg(self.handle(), index, size, value)) })
    }

    pub fn set_address(self, index: u32, address: usize) -> Result<(), Error> {
        // SAFETY: the kernel lives, and the call only notes the address.
        Error::check("clSetKernelArgSVMPointer", unsafe {
            call!(clSetKernelArgSVMPointer(self.handle(), index, address as _))
        })
    }

    pub fn set_buffer(self, index: u32, buffer: Ref<'_, Memory>) -> Result<(), Error> {
        let handle = buffer.handle();
        // SAFETY: both objects live, and the value has the size that is given.
        let status =
            unsafe { call!(clSetKernelArg(self.handle(), index, size_of::<Handle>(), (&raw const handle).cast())) };
        Error::check("clSetKernelArg", status)
    }
}
