//! Running a command again after another writer has committed first, which happens only in object storage.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Failure, Outcome, flags, interrupt};
use crate::is_url;

/// As long as a writer on a disk waits for its turn.
const PATIENCE: Duration = Duration::from_secs(10);

const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// A command that has lost has changed nothing, so the next run is as if it had been started later. One that has
/// emptied a pipe among its `inputs` cannot run again.
pub(super) fn retrying(inputs: &[&PathBuf], command: impl Fn() -> Outcome) -> Outcome {
    let can_be_read_again =
        |input: &&PathBuf| is_url(input) || (!flags::is_dash(input) && (input.is_file() || input.is_dir()));
    let (mut pause, mut first_loss) = (Duration::from_millis(20), None);
    loop {
        match command() {
            Err(Failure::LostRace(_))
                if first_loss.get_or_insert_with(Instant::now).elapsed() < PATIENCE
                    && inputs.iter().all(can_be_read_again) => {}
            outcome => return outcome,
        }
        interrupt::check()?;
        // By chance, so that those who lost together do not meet again.
        std::thread::sleep(pause.mul_f64(RandomState::new().hash_one(()) as f64 / u64::MAX as f64));
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}
