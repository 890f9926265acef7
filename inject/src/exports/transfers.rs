//! What the arguments of each call that moves or maps memory say of the bytes that it touches.

use std::ops::Range;

use opencl_sys as cl;

use crate::abi::dispatch::{Handle, list};
use crate::abi::objects::{Id, Memory, Ref};
use crate::state::allocations::allocations;
use crate::state::commands::{Access, Certainty, Host};

#[derive(Default)]
pub struct Transfer {
    pub is_blocking: bool,
    pub accesses: Vec<Access>,
    pub host: Host,
}

type Rows = Vec<Range<usize>>;

fn access(object: usize, rows: Option<Rows>, writes: bool) -> Access {
    Access { object: Id(object), parameter: None, rows, writes, certainty: Certainty::Sure }
}

fn run(start: usize, length: usize) -> Rows {
    vec![start..start.saturating_add(length); 1]
}

/// The rows of a box that starts `base` bytes into some memory. A pitch of 0 leaves no room between.
fn rows(base: usize, [x, y, z]: [usize; 3], [width, height, depth]: [usize; 3], [row, slice]: [usize; 2]) -> Rows {
    let row = if row == 0 { width } else { row };
    let slice = if slice == 0 { row * height } else { slice };
    let starts = (z..z + depth).flat_map(|z| (y..y + height).map(move |y| base + z * slice + y * row + x));
    starts.map(|start| start..start + width).collect()
}

/// The host's addresses that a call may rightly change. It is asked before the call, so that may yet be refused.
pub fn target(function: &str, words: &[usize]) -> Option<Range<usize>> {
    match function {
        "clEnqueueReadBuffer" => run(words[5], words[4]).pop(),
        "clEnqueueSVMMemcpy" => run(words[2], words[4]).pop(),
        // Their ends follow from arguments that are not yet known to be sound.
        "clEnqueueReadBufferRect" => Some(words[10]..usize::MAX),
        "clEnqueueReadImage" => Some(words[7]..usize::MAX),
        _ => None,
    }
}

/// How much a call moves or maps, if that is known.
///
/// # Safety
/// As for [`of`].
pub unsafe fn bytes(function: &str, words: &[usize], result: usize) -> Option<usize> {
    // SAFETY: the caller's promise. What a function for images touches is a memory object.
    unsafe {
        let Access { object, rows, .. } = of(function, words, result)?.accesses.into_iter().next()?;
        let image = function.contains("Image").then(|| Ref::<Memory>::new(object.0 as Handle).image()).flatten();
        Some(rows?.iter().map(Range::len).sum::<usize>() * image.map_or(1, |image| image.pixel))
    }
}

/// # Safety
/// `words` are the arguments of a call of `function` that has succeeded, and has given `result`.
pub unsafe fn of(function: &str, words: &[usize], result: usize) -> Option<Transfer> {
    // SAFETY: it is used only for an argument that points to three sizes.
    let three = |at: usize| unsafe { *(words[at] as *const [usize; 3]) };
    // SAFETY: it is used only for an argument that is an image.
    let image = |at: usize| unsafe { Ref::<Memory>::new(words[at] as Handle) }.image();
    let buffer =
        |at: usize, offset: usize, length: usize, writes| access(words[at], Some(run(words[offset], length)), writes);
    let rect = |at: usize, origin, region, pitch: usize, writes| {
        access(words[at], Some(rows(0, three(origin), three(region), [words[pitch], words[pitch + 1]])), writes)
    };
    let pixels = |at: usize, origin, region, writes| {
        let [width, height, _] = image(at)?.extent;
        Some(access(words[at], Some(rows(0, three(origin), three(region), [width, width * height])), writes))
    };
    let bytes_of = |at, region| Some(image(at)?.pixel * three(region).iter().product::<usize>());
    let shared = |address: usize, length, writes| {
        let start = allocations().at(address)?.addresses().start;
        Some(access(start, Some(run(address - start, length)), writes))
    };
    let blocks = |at: usize| words[at] as u32 != cl::CL_FALSE;
    let writes = function.starts_with("clEnqueueWrite");
    let with_host = |access, rows: Rows| {
        let host = if writes { Host::Reads(rows) } else { Host::Writes(rows.first()?.start..rows.last()?.end) };
        Some(Transfer { is_blocking: blocks(2), accesses: vec![access], host })
    };
    let map = |access, length| {
        let for_writing = words[3] as u64 & (cl::CL_MAP_WRITE | cl::CL_MAP_WRITE_INVALIDATE_REGION) != 0;
        let host = Host::Maps { addresses: result..result + length, for_writing };
        Some(Transfer { is_blocking: blocks(2), accesses: vec![access], host })
    };
    let on_device = |accesses, host| Some(Transfer { is_blocking: false, accesses, host });
    match function.strip_prefix("clEnqueue")? {
        "ReadBuffer" | "WriteBuffer" => with_host(buffer(1, 3, words[4], writes), run(words[5], words[4])),
        "ReadBufferRect" | "WriteBufferRect" => {
            with_host(rect(1, 3, 5, 6, writes), rows(words[10], three(4), three(5), [words[8], words[9]]))
        }
        "ReadImage" | "WriteImage" => {
            let ([width, height, depth], image) = (three(4), image(1)?);
            let is_rows = image.kind == cl::CL_MEM_OBJECT_IMAGE1D_ARRAY as usize && words[6] != 0;
            let pitches = if is_rows { [words[6], 0] } else { [words[5], words[6]] };
            with_host(pixels(1, 3, 4, writes)?, rows(words[7], [0; 3], [width * image.pixel, height, depth], pitches))
        }
        "MapBuffer" => map(buffer(1, 4, words[5], false), words[5]),
        "MapImage" => map(pixels(1, 4, 5, false)?, bytes_of(1, 5)?),
        "UnmapMemObject" => on_device(Vec::new(), Host::Unmaps { object: Id(words[1]), address: words[2] }),
        "CopyBuffer" => on_device(vec![buffer(1, 3, words[5], false), buffer(2, 4, words[5], true)], Host::Copies),
        "CopyBufferRect" => on_device(vec![rect(1, 3, 5, 6, false), rect(2, 4, 5, 8, true)], Host::Copies),
        "CopyImage" => on_device(vec![pixels(1, 3, 5, false)?, pixels(2, 4, 5, true)?], Host::Nothing),
        "CopyImageToBuffer" => {
            on_device(vec![pixels(1, 3, 4, false)?, buffer(2, 5, bytes_of(1, 4)?, true)], Host::Nothing)
        }
        "CopyBufferToImage" => {
            on_device(vec![buffer(1, 3, bytes_of(2, 5)?, false), pixels(2, 4, 5, true)?], Host::Nothing)
        }
        "FillBuffer" => on_device(vec![buffer(1, 4, words[5], true)], Host::Nothing),
        "FillImage" => on_device(vec![pixels(1, 3, 4, true)?], Host::Nothing),
        "NativeKernel" => {
            // SAFETY: the list has so many buffers.
            let buffers = unsafe { list(words[5] as *const usize, words[4] as u32) };
            on_device(buffers.iter().map(|&buffer| access(buffer, None, true)).collect(), Host::Nothing)
        }
        "SVMMemFill" => on_device(Vec::from_iter(shared(words[1], words[4], true)), Host::Nothing),
        "SVMMemcpy" => {
            let (source, target) = (shared(words[3], words[4], false), shared(words[2], words[4], true));
            let host = match (&source, &target) {
                (_, None) => Host::Writes(words[2]..words[2] + words[4]),
                (None, _) => Host::Reads(run(words[3], words[4])),
                _ => Host::Nothing,
            };
            Some(Transfer { is_blocking: blocks(1), accesses: source.into_iter().chain(target).collect(), host })
        }
        "SVMMap" => Some(Transfer { is_blocking: blocks(1), ..Transfer::default() }),
        _ => None,
    }
}
