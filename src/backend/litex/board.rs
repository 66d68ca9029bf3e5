//! A board at the end of a link, which may be cut, and come back.

use std::{process::Stdio, time::Duration};

use tokio::{
    process::Command,
    time::{Instant, sleep, timeout},
};

use super::{LitexError, driver::Driver};
use crate::{
    link::{Address, Link},
    profile::Profile,
    soc::Description,
};

const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_RECOVERY: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Board {
    pub address: Address,
    pub description: Description,
    /// How long a lost link is waited for, before and after `recovery`.
    pub patience: Duration,
    /// The words of a command that reloads or power-cycles it. `{target}` is its address.
    pub recovery: Vec<String>,
    /// Tells the user.
    pub notify: fn(&str),
}

impl Board {
    pub(super) async fn connect(&self, profile: &Profile) -> Result<Driver, LitexError> {
        let link = Link::open(&self.address, self.description.etherbone).await?;
        Driver::connect(link, &self.description, profile, false).await
    }

    pub(super) async fn reconnect(
        &self,
        profile: &Profile,
        cause: &LitexError,
    ) -> Result<Driver, LitexError> {
        let say = |text: &str| (self.notify)(&format!("{}: {text}", self.address));
        say(&format!("{cause}; waiting for it to come back"));
        let mut result = self.wait_for(profile).await;
        if let (Err(_), [program, arguments @ ..]) = (&result, &self.recovery[..]) {
            say(&format!("running `{program}`"));
            if let Err(cause) = self.recover(program, arguments).await {
                say(&format!("`{program}` {cause}"));
            }
            result = self.wait_for(profile).await;
        }
        result.inspect(|_| say("it is back"))
    }

    async fn wait_for(&self, profile: &Profile) -> Result<Driver, LitexError> {
        let start = Instant::now();
        loop {
            match self.connect(profile).await {
                Err(_) if start.elapsed() < self.patience => sleep(PAUSE).await,
                result => return result,
            }
        }
    }

    async fn recover(&self, program: &str, arguments: &[String]) -> Result<(), String> {
        let target = self.address.to_string();
        let mut command = Command::new(program);
        command
            .args(
                arguments
                    .iter()
                    .map(|word| word.replace("{target}", &target)),
            )
            .stdin(Stdio::null())
            // Stdout is the summary's.
            .stdout(std::io::stderr())
            .kill_on_drop(true);
        match timeout(LONGEST_RECOVERY, command.status()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(format!("failed: {status}")),
            Ok(Err(error)) => Err(format!("did not start: {error}")),
            Err(_) => Err(format!("did not end within {LONGEST_RECOVERY:?}")),
        }
    }
}
