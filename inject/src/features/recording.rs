//! Records the launches that ocldbg wants.
//!
//! ```text
//! the program's wait list → read the inputs → mark → the kernel → read the outputs → mark
//! ```

use opencl_sys::CL_SUCCESS;

use super::feature::{Feature, Next};
use crate::abi::chain::Chain;
use crate::client::{ask, tell};
use crate::launch::arguments::Arguments;
use crate::launch::call::Launch;
use crate::launch::saving::Saving;
use crate::protocol::{Orders, Progress, Request};

pub struct Recording;

impl Feature for Recording {
    fn launch<'a>(&self, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> Option<()> {
        launch.counts.is_wanted(launch.number).then_some(())?;
        let arguments = Arguments::of(launch, &*launch.description()?)?;
        let mut saving = Saving::new(ask::<Option<Orders>>(Request::Launching(arguments.recording.clone()))??);
        let has_inputs = saving.save(chain, &arguments, Progress::Inputs);
        if next(chain) != CL_SUCCESS {
            saving.abandon(None);
            return None;
        }
        tell(Request::Launched(saving.orders.folder.clone()));
        if has_inputs {
            saving.save(chain, &arguments, Progress::Outputs);
        }
        saving.end(chain);
        Some(())
    }
}
