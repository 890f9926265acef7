//! Tells a kernel with checks the sizes of its arguments, and reads its report. The orders are the buffer's `Layout`, if
//! the kernel has checks, and the evidence is the report.

use super::search::{Begin, Contents, Inputs, Search, Watch};
use crate::abi::chain::Chain;
use crate::launch::call::Launch;
use crate::protocol::{Gap, Layout, Value};
use crate::state::checks::{CheckBuffer, HiddenParameter};
use crate::state::programs::programs;
use crate::wire::Bytes;

pub(crate) const SEARCH: &dyn Search = &Bounds;

struct Bounds;

impl Search for Bounds {
    fn begin(&self, begin: Begin<'_, '_>) -> Result<Box<dyn Watch>, String> {
        let Some(layout) = begin.orders::<Option<Layout>>()? else { return Ok(Box::new(Inputs::None)) };
        let parameter = programs().kernel(begin.launch.kernel.id()).and_then(|kernel| kernel.hidden.clone());
        let parameter = parameter.ok_or("the kernel that was launched has no checks")?;
        let is_pointer = |value: &Value| !matches!(value, Value::Bytes(_) | Value::Sampler(_));
        let mut extents = begin.arguments.recording.arguments.iter().zip(begin.arguments.extents());
        if extents.any(|(value, extent)| is_pointer(value) && extent.is_none()) {
            begin.gaps.push(Gap::new(
                "they have pointers whose bounds are not known, and only the others were checked",
                "pass a buffer, or the start of an allocation and an offset",
            ));
        }
        let buffer = Some(parameter.buffer(&layout, begin.arguments.extents())?);
        Ok(Box::new(Checked { parameter, buffer, report: layout.start.len(), may_be_reused: false }))
    }
}

struct Checked {
    parameter: HiddenParameter,
    /// `None` only as it is dropped.
    buffer: Option<CheckBuffer>,
    /// The report's place in it.
    report: usize,
    /// A later launch must not be blamed for what this one has reported.
    may_be_reused: bool,
}

impl Checked {
    fn buffer(&self) -> &CheckBuffer {
        self.buffer.as_ref().expect("it is not dropped")
    }
}

impl Watch for Checked {
    fn inputs(&self) -> Inputs {
        Inputs::Writable
    }

    fn around(&self, launch: &Launch<'_>, enqueue: &mut dyn FnMut()) -> Result<(), String> {
        Ok(self.parameter.lend(launch.kernel, self.buffer(), enqueue)?)
    }

    fn read_back(&self, chain: &mut Chain<'_>) -> Result<(), String> {
        let CheckBuffer { device, report, .. } = self.buffer();
        Ok(chain.read(device.get(), self.report..self.report + report.len(), report, 0)?)
    }

    fn examine(mut self: Box<Self>, _: &mut dyn Contents) -> Result<Option<Bytes>, String> {
        let report = self.buffer().report.bytes();
        let report = (report.iter().fold(0, |all, byte| all | byte) != 0).then(|| report.to_vec().into());
        self.may_be_reused = report.is_none();
        Ok(report)
    }
}

impl Drop for Checked {
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.take().filter(|_| self.may_be_reused) {
            self.parameter.put_back(buffer);
        }
    }
}
