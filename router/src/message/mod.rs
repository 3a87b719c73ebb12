//! Messages on their way in and on their way out. They stay encoded, and the bare message is never changed.

mod assembly;
pub mod dead_letter;
mod delivery;
mod edited;
mod edits;
mod envelope;
mod history;
mod parcel;
mod publication;
pub mod route;

pub use self::assembly::{Assembled, Assembly};
pub(crate) use self::dead_letter::pack_dead_letters;
pub use self::delivery::{Delivery, Standing};
pub use self::edited::{Edited, Stamp};
pub use self::edits::Edits;
pub use self::envelope::{Delay, Envelope};
pub(crate) use self::parcel::{Parcel, Picks};
pub(crate) use self::publication::Passing;
pub use self::publication::Publication;
pub(crate) use self::publication::{Sealed, Target};
