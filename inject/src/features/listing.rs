//! Adds each launch to the list of all.

use opencl_sys::CL_SUCCESS;

use super::feature::{Feature, Next};
use crate::abi::chain::Chain;
use crate::client;
use crate::launch::call::Launch;
use crate::protocol::{LIST, LOG_FILE, Logged, Takes, Value};
use crate::state::programs::{Argument, programs};
use crate::wire::frame;

pub struct Listing;

impl Feature for Listing {
    fn hears_every_launch(&self) -> bool {
        client::wants(LIST)
    }

    fn launch<'a>(&self, launch: &Launch<'a>, chain: &mut Chain<'a>, next: Next<'_, 'a>) -> Option<()> {
        (client::wants(LIST) && next(chain) == CL_SUCCESS).then_some(())?;
        let (description, given) = (launch.description()?, programs().kernel(launch.kernel.id())?.arguments.clone());
        let value = |(index, takes)| match (given.get(&index), takes) {
            (Some(Argument::Bytes(bytes)), &Takes::Value) => Value::Bytes(bytes.to_vec().into()),
            (Some(&Argument::Size(size)), &Takes::Local) => Value::Local(size),
            _ => Value::Memory(None),
        };
        let arguments = (0..).zip(&description.parameters).map(value).collect();
        let logged = Logged { kernel: description.id, number: launch.number, sizes: launch.sizes(), arguments };
        client::append(LOG_FILE, &frame(&logged))
    }
}
