//! The clock that orders events, and the wall clock.

use std::time::{Duration, SystemTime};

use rustix::time::clock_gettime;

use crate::core::{Offset, Process, Time, WallTime};

/// Added to the time since boot, so that a date from before the boot has a [`Time`] too.
const AT_BOOT: Duration = Duration::from_millis(1 << 42);

fn steady() -> Duration {
    AT_BOOT + Duration::try_from(clock_gettime(super::os::STEADY_CLOCK)).unwrap_or_default()
}

/// The same in every process. It goes on while the machine sleeps.
pub fn now() -> Time {
    Time(0) + steady()
}

/// When a process started.
pub fn start_of(process: Process) -> Time {
    // macOS gives the date, and Linux the ticks since boot.
    if cfg!(target_os = "macos") {
        return wall_offset().to_time(WallTime(process.start));
    }
    let since_boot = process.start.saturating_mul(1000) / rustix::param::clock_ticks_per_second();
    Time(0) + (AT_BOOT + Duration::from_millis(since_boot))
}

pub fn wall_now() -> WallTime {
    SystemTime::now().into()
}

/// Of this machine's wall clock, as it is set now.
pub fn wall_offset() -> Offset {
    let read = || {
        let wall = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        wall.as_micros() as i64 - steady().as_micros() as i64
    };
    // A pause between the two clocks' readings makes the result too small, so take the better of two.
    Offset((read().max(read()) + 500).div_euclid(1000))
}
