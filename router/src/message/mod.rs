//! Messages on their way in and on their way out. They stay encoded, and the bare message is never changed.

mod assembly;
pub mod dead_letter;
mod delivery;
mod edits;
mod publication;

pub use self::assembly::{Assembled, Assembly};
pub(crate) use self::dead_letter::pack_dead_letters;
pub use self::delivery::Delivery;
pub use self::edits::Edits;
pub use self::publication::Publication;
