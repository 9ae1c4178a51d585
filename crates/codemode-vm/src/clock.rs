//! What a guest has used of its time, between a start or a resumption and the next suspension.

use std::time::{Duration, Instant};

use codemode_advice::limits as advice;
use codemode_protocol::{ErrorCode, Failure};

/// How many times its timeout a guest may be busy on the wall clock, however little it computes.
const WALL_TIME_FACTOR: u32 = 10;

/// The least time between two looks at a worker's processor time.
pub(crate) const AUDIT_GAP: Duration = Duration::from_millis(10);
/// As good as forever, and cannot overflow an instant.
const YEAR: Duration = Duration::from_secs(365 * 86_400);

pub(crate) trait Clock {
    fn now(&self) -> Instant;
    /// What the worker has used since it was forked, if the system tells.
    fn processor_time(&self) -> Option<Duration>;
}

/// One time budget, and what has been spent of it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Slice {
    timeout: Duration,
    /// From when on an idle guest is suspended.
    pub ends: Instant,
    /// Before this the guest cannot have passed a limit. A worker may lie about being idle, so it
    /// is due then too.
    pub audit: Instant,
    processor_time_before: Duration,
    /// The host's processor time in answering the guest's questions.
    answering: Duration,
    /// Wall time in which the guest was not idle.
    busy: Duration,
}

impl Slice {
    pub(crate) fn new(
        timeout: Duration,
        patience: Duration,
        now: Instant,
        processor_time_before: Duration,
    ) -> Self {
        let timeout = timeout.min(YEAR);
        Self {
            timeout,
            ends: now + patience.min(YEAR),
            audit: now + timeout,
            processor_time_before,
            answering: Duration::ZERO,
            busy: Duration::ZERO,
        }
    }

    /// A slice that begins now, in a worker that has run before.
    pub(crate) fn starting(timeout: Duration, patience: Duration, clock: &impl Clock) -> Self {
        let used = clock.processor_time().unwrap_or_default();
        Self::new(timeout, patience, clock.now(), used)
    }

    /// Counts a stretch in which the guest was not idle. If the host overslept the audit, that time
    /// is not the guest's.
    pub(crate) fn was_busy(mut self, since: Instant, now: Instant) -> Self {
        self.busy += now.min(self.audit).saturating_duration_since(since);
        self
    }

    pub(crate) fn was_answered(mut self, cost: Duration) -> Self {
        self.answering += cost;
        self.audit = self.audit.checked_sub(cost).unwrap_or(self.audit);
        self
    }

    /// Checks the limits if that is due, and sets when it next is.
    pub(crate) fn audited(mut self, clock: &impl Clock) -> Result<Self, Failure> {
        let now = clock.now();
        if now < self.audit {
            return Ok(self);
        }
        let computed = match clock.processor_time() {
            Some(time) => time.saturating_sub(self.processor_time_before) + self.answering,
            None => self.busy,
        };
        let limit = self.timeout.as_millis();
        let wall_limit = self.timeout * WALL_TIME_FACTOR;
        if computed >= self.timeout {
            return Err(Failure::new(
                ErrorCode::Timeout,
                advice::computed_too_long(limit),
            ));
        }
        if self.busy >= wall_limit {
            let message = advice::stalled(WALL_TIME_FACTOR, limit, computed.as_millis());
            return Err(Failure::new(ErrorCode::Timeout, message));
        }
        self.audit = now
            + (self.timeout - computed)
                .min(wall_limit - self.busy)
                .max(AUDIT_GAP);
        Ok(self)
    }
}
