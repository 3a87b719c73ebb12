//! Passwords, kept only as salted keys, and the check of a password that arrives in the clear.
//!
//! A `password_hash` is `SCHEME:ITERATIONS:BASE64`. The bytes are the salt, the decoy seed, and the stored
//! key and server key of SHA-1, SHA-256 and SHA-512.

use std::fmt;
use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use ring::rand::{SystemRandom, generate};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use super::keys::{Hash, Keys};
use super::{Access, User};

/// The node pays for these at each PLAIN login, and for each clear password in its configuration.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(10_000).expect("it is not zero");
/// From the least that RFC 7677 §4 advises to the most that Cyrus SASL, and so Proton, takes.
const ALLOWED_ITERATIONS: RangeInclusive<u32> = 4096..=65_536;
const SALT_SIZE: usize = 16;
const RABBITMQ_SALT_SIZE: usize = 4;

const ASCII_SCHEME: &str = "scram";
const UNICODE_SCHEME: &str = "pbkdf2";

/// A flood of logins may take half the cores.
static HASHING: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, NonZeroUsize::get).div_ceil(2))
});

#[derive(Clone)]
pub(crate) struct Password(Form);

#[derive(Clone)]
enum Form {
    Salted(Box<Salted>),
    RabbitMq { digest: fn(&[u8]) -> Vec<u8>, salt: [u8; RABBITMQ_SALT_SIZE], hashed: Vec<u8> },
}

#[derive(Clone)]
struct Salted {
    /// In the order of [`Hash::ALL`], with one salt and one count of iterations.
    keys: [Keys; 3],
    /// Unknown users' salts are made from this, so that they last exactly as long as a real one. It is
    /// independent of the password, which those salts would otherwise let anyone guess offline.
    decoy_seed: [u8; SALT_SIZE],
    is_ascii: bool,
}

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Password").finish_non_exhaustive()
    }
}

impl Password {
    pub(crate) fn from_clear(password: &str) -> Self {
        Self(Form::Salted(Box::new(Salted::new(password))))
    }

    /// Reads what [`hash_password`] wrote. The error does not repeat `text`.
    pub(crate) fn from_hash(text: &str) -> Result<Self, String> {
        let salted = Salted::parse(text.trim())
            .map_err(|cause| format!("this is not a hash from `amqp10 user hash`: {cause}"))?;
        Ok(Self(Form::Salted(Box::new(salted))))
    }

    /// Reads the `hashing_algorithm` and `password_hash` of a user in RabbitMQ's definitions.
    pub(crate) fn from_rabbitmq(algorithm: &str, base64: &str) -> Result<Self, String> {
        let name = algorithm.strip_prefix("rabbit_password_hashing_").unwrap_or(algorithm);
        let digest: fn(&[u8]) -> Vec<u8> = match name.to_ascii_lowercase().as_str() {
            "sha256" => |data| Hash::Sha256.digest(data),
            "sha512" => |data| Hash::Sha512.digest(data),
            "md5" => |data| Md5::digest(data).to_vec(),
            _ => return Err(format!("the hashing algorithm {algorithm:?} is not SHA-256, SHA-512 or MD5")),
        };
        let bytes = BASE64_STANDARD.decode(base64).map_err(|_| "the password hash is not base64")?;
        let size = digest(&[]).len();
        match bytes.split_first_chunk() {
            Some((&salt, hashed)) if hashed.len() == size => {
                Ok(Self(Form::RabbitMq { digest, salt, hashed: hashed.to_vec() }))
            }
            _ => Err(format!(
                "the password hash has {} bytes, and one by {algorithm} has {}",
                bytes.len(),
                RABBITMQ_SALT_SIZE + size
            )),
        }
    }

    /// Whether every SCRAM client can log in with it.
    pub(super) fn suits_scram(&self) -> bool {
        self.salted().is_some_and(|salted| salted.is_ascii)
    }

    fn salted(&self) -> Option<&Salted> {
        match &self.0 {
            Form::Salted(salted) => Some(salted),
            Form::RabbitMq { .. } => None,
        }
    }
}

impl Salted {
    fn new(password: &str) -> Self {
        let salt = random();
        Self {
            keys: Hash::ALL.map(|hash| Keys::derive(hash, password, &salt, ITERATIONS)),
            decoy_seed: random(),
            is_ascii: is_printable_ascii(password),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let [scheme @ (ASCII_SCHEME | UNICODE_SCHEME), iterations, base64] =
            text.splitn(4, ':').collect::<Vec<_>>()[..]
        else {
            return Err(format!("it should have the form {ASCII_SCHEME}:ITERATIONS:KEYS"));
        };
        let iterations = iterations
            .parse::<NonZeroU32>()
            .ok()
            .filter(|count| ALLOWED_ITERATIONS.contains(&count.get()))
            .ok_or_else(|| format!("its count of iterations is not in {ALLOWED_ITERATIONS:?}"))?;
        let bytes = BASE64_STANDARD.decode(base64).map_err(|_| "its keys are cut short or are not base64")?;
        let size = 2 * (SALT_SIZE + Hash::ALL.map(Hash::size).iter().sum::<usize>());
        if bytes.len() != size {
            return Err(format!("its keys have {} bytes instead of {size}", bytes.len()));
        }
        let mut rest = bytes.iter().copied();
        let mut take = |count| rest.by_ref().take(count).collect::<Vec<_>>();
        let (salt, mut decoy_seed) = (take(SALT_SIZE), [0; SALT_SIZE]);
        decoy_seed.copy_from_slice(&take(SALT_SIZE));
        let keys = Hash::ALL.map(|hash| {
            let (stored_key, server_key) = (take(hash.size()), take(hash.size()));
            Keys { hash, salt: salt.clone(), iterations, stored_key, server_key }
        });
        Ok(Self { keys, decoy_seed, is_ascii: scheme == ASCII_SCHEME })
    }
}

/// A `password_hash` with a new salt.
pub(crate) fn hash_password(password: &str) -> String {
    let Salted { keys, decoy_seed, is_ascii } = Salted::new(password);
    let mut bytes = [&keys[0].salt[..], &decoy_seed].concat();
    bytes.extend(keys.iter().flat_map(|keys| keys.stored_key.iter().chain(&keys.server_key)));
    let scheme = if is_ascii { ASCII_SCHEME } else { UNICODE_SCHEME };
    format!("{scheme}:{ITERATIONS}:{}", BASE64_STANDARD.encode(bytes))
}

/// SASLprep (RFC 4013) leaves such text as it is. Qpid JMS refuses any other in SCRAM, and other clients
/// differ in how they prepare it.
pub(super) fn is_printable_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub(super) fn random() -> [u8; SALT_SIZE] {
    generate(&SystemRandom::new()).expect("the system gives random bytes").expose()
}

/// The keys of the user `name`. Without such keys, ones that look the same and match no password.
pub(super) fn keys_or_decoy(access: &Access, name: &str, hash: Hash) -> Keys {
    fn salted(user: &Arc<User>) -> Option<&Salted> {
        user.password.as_ref()?.salted()
    }
    // The decoy is made either way, to take the same time.
    let (seed, iterations) = match access.users.values().find_map(salted) {
        Some(model) => (model.decoy_seed, model.keys[0].iterations),
        None => (random(), ITERATIONS),
    };
    let mut salt = Hash::Sha256.hmac(&seed, name.as_bytes());
    salt.truncate(SALT_SIZE);
    // Nobody knows what hashes to zero.
    let zero = vec![0; hash.size()];
    let decoy = Keys { hash, salt, iterations, stored_key: zero.clone(), server_key: zero };
    access.users.get(name).and_then(salted).map_or(&decoy, |salted| &salted.keys[hash as usize]).clone()
}

/// The user with this name and password. It takes as long for an unknown name as for a wrong password.
pub(crate) fn verify_password(
    access: Arc<Access>,
    name: &str,
    password: &str,
) -> impl Future<Output = Option<Arc<User>>> + Send + use<> {
    let (name, password) = (name.to_owned(), password.to_owned());
    async move { off_thread(move || check(&access, &name, &password)).await? }
}

/// Runs slow cryptography away from the async threads, in turn. `None` if the runtime is stopping.
pub(super) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let turn = HASHING.acquire().await.ok()?;
    // The thread holds the turn, so that hanging up does not free it early.
    let thread = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    thread.await.ok()
}

fn check(access: &Access, name: &str, password: &str) -> Option<Arc<User>> {
    // RabbitMQ's hashes are quick, so their users pay for a decoy as unknown ones do.
    let keys = keys_or_decoy(access, name, Hash::Sha256);
    let derived = Keys::derive(keys.hash, password, &keys.salt, keys.iterations);
    let has_keys = std::hint::black_box(derived.stored_key.ct_eq(&keys.stored_key));
    let user = access.users.get(name)?;
    let is_right = match &user.password.as_ref()?.0 {
        Form::Salted(_) => has_keys,
        Form::RabbitMq { digest, salt, hashed } => {
            digest(&[salt, password.as_bytes()].concat()).ct_eq(hashed)
        }
    };
    bool::from(is_right).then(|| Arc::clone(user))
}
