//! A library built for another version of the ABI.

#![allow(unsafe_code, non_local_definitions, reason = "abi_stable's macros expand to both")]

use abi_stable::library::RootModule;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::{StableAbi, declare_root_module_statics, export_root_module};

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = PluginRef)))]
pub struct Plugin {
    #[sabi(last_prefix_field)]
    pub number: u32,
}

impl RootModule for PluginRef {
    declare_root_module_statics! {PluginRef}
    const BASE_NAME: &'static str = "tribunal_plugin";
    const NAME: &'static str = "tribunal_plugin";
    const VERSION_STRINGS: VersionStrings = VersionStrings::new("2.0.0");
}

#[export_root_module]
fn root() -> PluginRef {
    Plugin { number: 0 }.leak_into_prefix()
}
