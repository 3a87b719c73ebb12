//! Messages (§3.2): a view of an encoded one, an owned one, and a check for one too large to hold.

mod body_check;
mod header;
mod owned;
mod properties;
mod section;
mod view;

pub use body_check::BodyCheck;
pub use header::Header;
pub use owned::{Annotations, Body, Message};
pub use properties::{Properties, PropertiesRef};
pub use view::{BodySection, BodySections, Layout, MessageView};
