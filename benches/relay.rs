//! The relay of the S3 tests, steered line by line from standard input. `s3.sh` must be running.
//!
//! It prints its URL. Then `delay MILLISECONDS`, `trouble PERCENT` and `busy SECONDS` set what
//! becomes of requests. Each line is answered with the requests and round trips since the last.

#[path = "../tests/main/services/relay.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod relay;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use relay::{Fate, Relay, TROUBLES};

#[derive(Clone, Copy)]
struct Weather {
    delay: Duration,
    trouble_percent: u64,
    busy_until: Instant,
}

impl Weather {
    fn decide(self) -> Fate {
        std::thread::sleep(self.delay);
        let draw = RandomState::new().hash_one(0);
        match Instant::now() < self.busy_until {
            true => Fate::Answer(503, "SlowDown"),
            false if draw % 100 < self.trouble_percent => {
                TROUBLES[(draw / 100) as usize % TROUBLES.len()]
            }
            false => Fate::Pass,
        }
    }
}

fn main() {
    let calm = Weather { delay: Duration::ZERO, trouble_percent: 0, busy_until: Instant::now() };
    let weather = Arc::new(Mutex::new(calm));
    let endpoint = std::env::var("AWS_ENDPOINT_URL").expect("s3.sh sets it");
    let relay = Relay::start(endpoint.trim_start_matches("http://"), {
        let weather = Arc::clone(&weather);
        move |_| {
            let now = *weather.lock().unwrap();
            now.decide()
        }
    });
    println!("http://{}", relay.address);
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let mut weather = weather.lock().unwrap();
        match line.split_once(' ').map(|(name, number)| (name, number.parse().unwrap())) {
            Some(("delay", number)) => weather.delay = Duration::from_millis(number),
            Some(("trouble", number)) => weather.trouble_percent = number,
            Some(("busy", number)) => {
                weather.busy_until = Instant::now() + Duration::from_secs(number)
            }
            _ => {}
        }
        let (requests, round_trips) = relay.take_requests();
        println!("{} {round_trips}", requests.len());
    }
}
