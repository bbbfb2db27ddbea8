//! The frozen binary interface. A host rejects any plugin whose layout differs from this, so
//! nothing here may change: new things travel as [payloads](crate::protocol).

#![allow(unsafe_code, non_local_definitions, reason = "abi_stable's macros expand to both")]

use abi_stable::library::RootModule;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::std_types::{RSlice, RVec};
use abi_stable::{StableAbi, declare_root_module_statics};
use tribunal_ir::wire;

use crate::protocol::{Call, Reply};

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = PluginRef)))]
pub struct Plugin {
    /// Gives a `Description`.
    pub describe: extern "C" fn() -> RVec<u8>,
    /// Takes a `Request` and gives a `Response`.
    #[sabi(last_prefix_field)]
    pub run: extern "C" fn(RSlice<'_, u8>, Link) -> RVec<u8>,
}

impl RootModule for PluginRef {
    declare_root_module_statics! {PluginRef}
    const BASE_NAME: &'static str = "tribunal_plugin";
    const NAME: &'static str = "tribunal_plugin";
    const VERSION_STRINGS: VersionStrings = VersionStrings::new("1.0.0");
}

/// The way back to the host, from any thread. A link that outlives its run is harmless: `run` is
/// a number that the host looks up, and not a pointer.
#[repr(C)]
#[derive(Clone, Copy, StableAbi)]
pub struct Link {
    pub run: u64,
    /// Takes a `Call` and gives a `Reply`.
    pub callback: extern "C" fn(u64, RSlice<'_, u8>) -> RVec<u8>,
}

impl Link {
    pub fn call(self, call: &Call) -> Reply {
        wire::decode(&(self.callback)(self.run, wire::encode(call).as_slice().into()))
            .unwrap_or_else(|error| Reply::Failed(error.to_string()))
    }
}
