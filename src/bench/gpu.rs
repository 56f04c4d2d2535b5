//! The GPUs of this host, and their state while they are timed. Nothing here changes a setting.

use crate::results::{Conditions, Gpu};
use cudarc::driver::{
    result::{self, device},
    sys::{self, CUdevice_attribute as Attribute},
};
use nvml_wrapper::{
    Nvml,
    bitmasks::device::ThrottleReasons,
    enum_wrappers::device::{Clock, TemperatureSensor},
};
use std::{process::Stdio, time::Duration};

/// The hidden command that prints [`ask_driver`]'s answer.
pub const CHILD_COMMAND: &str = "ask-driver";

/// The GPUs, or why there are none. A child process asks: a broken driver can panic or hang its caller.
pub async fn discover() -> Result<Vec<Gpu>, String> {
    // SAFETY: this only tries to load the driver's library.
    if !unsafe { sys::is_culib_present() } {
        return Err("this host has no NVIDIA driver (libcuda was not found)".into());
    }
    let mut command = tokio::process::Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    let asked = tokio::time::timeout(
        Duration::from_secs(60),
        command.arg(CHILD_COMMAND).stdin(Stdio::null()).kill_on_drop(true).output(),
    )
    .await;
    let output =
        asked.map_err(|_| "the NVIDIA driver did not answer within a minute")?.map_err(|error| error.to_string())?;
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
        Err(format!("asking the NVIDIA driver failed: {}", String::from_utf8_lossy(&output.stderr).trim()))
    })
}

/// Makes no context, which would occupy the GPU that is about to be timed.
pub fn ask_driver() -> Result<Vec<Gpu>, String> {
    let explain = |error: result::DriverError| match error.0 as u32 {
        34 => {
            "the libcuda that was found is the toolkit's stub; take its `stubs` folder off LD_LIBRARY_PATH".to_owned()
        }
        100 => "the NVIDIA driver sees no GPU".to_owned(),
        803 => {
            "the NVIDIA driver's library and kernel module differ in version (error 803); a reboot usually mends that"
                .to_owned()
        }
        code => format!("the NVIDIA driver gave error {code}"),
    };
    result::init().map_err(explain)?;
    let mut level = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut level) }.result().map_err(explain)?;
    let driver = Nvml::init().and_then(|nvml| nvml.sys_driver_version()).ok();
    let gpu = |ordinal| {
        let handle = device::get(ordinal)?;
        // SAFETY: the handle came from the driver just now.
        let (ask, memory) =
            (|attribute| unsafe { device::get_attribute(handle, attribute) }.map(|value| value as u64), unsafe {
                device::total_mem(handle)
            }?);
        let mut instance = sys::CUuuid { bytes: [0; 16] };
        // SAFETY: the pointer is to a live value, and the handle is the driver's.
        unsafe { sys::cuDeviceGetUuid_v2(&mut instance, handle) }.result()?;
        let properties = [
            ("sms", Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            ("l2_bytes", Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
            ("threads_per_block", Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            ("threads_per_sm", Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
            ("blocks_per_sm", Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
            ("registers_per_sm", Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
            ("registers_per_block", Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
            ("shared_bytes_per_sm", Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
            ("shared_bytes_per_block", Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        ];
        let capability = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let [kilohertz, bits] =
            [Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH]
                .map(|attribute| ask(attribute).unwrap_or(0));
        Ok(Gpu {
            uuid: name([device::get_uuid(handle)?, instance].map(|id| id.bytes.map(|byte| byte as u8))),
            name: device::get_name(handle)?,
            capability: Some(capability as u32),
            driver: driver.clone(),
            cuda_level: Some(level as u32),
            memory_bytes: memory as u64,
            // Two transfers a clock.
            peak_gigabytes_per_second: (2 * kilohertz * bits / 8) as f64 / 1e6,
            properties: properties
                .into_iter()
                .filter_map(|(name, attribute)| Some((name.to_owned(), ask(attribute).ok()?)))
                .collect(),
        })
    };
    (0..device::get_count().map_err(explain)?).map(gpu).collect::<Result<_, _>>().map_err(explain)
}

/// As containers and `CUDA_VISIBLE_DEVICES` name it. The two UUIDs differ only for a MIG instance.
pub(super) fn name([card, instance]: [[u8; 16]; 2]) -> String {
    let (kind, id) = (if card == instance { "GPU" } else { "MIG" }, hex::encode(instance));
    format!("{kind}-{}-{}-{}-{}-{}", &id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..])
}

/// Reads a GPU's state. Whatever NVML cannot say is left out.
pub struct Watch(Option<Nvml>);

impl Watch {
    pub fn start() -> Self {
        Self(Nvml::init().ok())
    }

    /// To be called between programs, when every process on the GPU is someone else's.
    pub fn record(&self, uuid: &str, conditions: &mut Conditions) {
        let Some(gpu) = self.0.as_ref().and_then(|nvml| nvml.device_by_uuid(uuid).ok()) else { return };
        conditions.sm_clock_mhz.extend(gpu.clock_info(Clock::SM));
        conditions.memory_clock_mhz.extend(gpu.clock_info(Clock::Memory));
        conditions.temperature_c.extend(gpu.temperature(TemperatureSensor::Gpu));
        let harmful = [
            (ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power"),
            (ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN, "heat"),
            (ThrottleReasons::HW_SLOWDOWN, "hardware slowdown"),
        ];
        let reasons = gpu.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
        conditions.throttled.extend(
            harmful.into_iter().filter(|(signs, _)| reasons.intersects(*signs)).map(|(_, name)| name.to_owned()),
        );
        conditions.other_processes =
            conditions.other_processes.max(gpu.running_compute_processes().map_or(0, |running| running.len() as u32));
    }
}
