//! The two kinds of time: ours, which orders events, and the wall clock's, which can step.

use std::ops::Add;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Milliseconds on a clock that never steps back. It starts anew when the machine does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub u64);

impl Time {
    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, later: Duration) -> Time {
        Time(self.0.saturating_add(later.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// Milliseconds since the Unix epoch: for showing, and as other programs report times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WallTime(pub u64);

impl WallTime {
    pub fn from_seconds(seconds: u64) -> WallTime {
        WallTime(seconds.saturating_mul(1000))
    }

    pub fn seconds(self) -> u64 {
        self.0 / 1000
    }

    /// How far apart the two are, whichever is earlier.
    pub fn distance(self, other: WallTime) -> Duration {
        Duration::from_millis(self.0.abs_diff(other.0))
    }

    pub fn from_rfc3339(text: &str) -> Option<WallTime> {
        humantime::parse_rfc3339(text).ok().map(WallTime::from)
    }

    pub fn to_rfc3339(self) -> String {
        const YEAR_9999: u64 = 253_402_300_799_000;
        let time = SystemTime::UNIX_EPOCH + Duration::from_millis(self.0.min(YEAR_9999));
        humantime::format_rfc3339_seconds(time).to_string()
    }
}

impl From<SystemTime> for WallTime {
    fn from(time: SystemTime) -> WallTime {
        WallTime(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
    }
}

/// How far a wall clock is ahead of [`Time`], in milliseconds. It changes when that clock steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offset(pub i64);

impl Offset {
    /// From what the two clocks showed at the same moment.
    pub fn between(wall: WallTime, time: Time) -> Offset {
        Offset(wall.0.wrapping_sub(time.0).cast_signed())
    }

    pub fn to_time(self, wall: WallTime) -> Time {
        Time(wall.0.saturating_sub_signed(self.0))
    }

    pub fn to_wall(self, time: Time) -> WallTime {
        WallTime(time.0.saturating_add_signed(self.0))
    }
}
