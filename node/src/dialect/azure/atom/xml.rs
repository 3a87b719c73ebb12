//! A small tree of XML elements, read from a request or written as a reply.
//!
//! Invariant: a tree that was read is at most [`MOST_DEPTH`] deep, so it is safe to drop by recursion.

use std::fmt;

use quick_xml::escape::{escape, resolve_predefined_entity};
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{Namespace, ResolveResult};
use quick_xml::{NsReader, XmlVersion};

pub(super) const ATOM: &str = "http://www.w3.org/2005/Atom";
pub(super) const SERVICE_BUS: &str = "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect";
pub(super) const INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";
const TYPE: &str = "i:type";
const NIL: &str = "i:nil";
/// The deepest that an SDK sends is 8: a parameter of a new subscription's rule.
const MOST_DEPTH: usize = 16;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Element {
    /// Once read, it has no prefix if it is ATOM's or Service Bus's, and is `{namespace}name` if not.
    pub(super) name: String,
    pub(super) text: String,
    pub(super) children: Vec<Element>,
    attributes: Vec<(&'static str, String)>,
}

impl Element {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub(super) fn leaf(name: &str, text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::new(name) }
    }

    pub(super) fn attribute(mut self, name: &'static str, value: &str) -> Self {
        self.attributes.push((name, value.to_owned()));
        self
    }

    pub(super) fn typed(self, type_name: &str) -> Self {
        self.attribute(TYPE, type_name)
    }

    pub(super) fn nil(self) -> Self {
        self.attribute(NIL, "true")
    }

    pub(super) fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name && !child.is_nil())
    }

    /// The text of a child. An empty one counts as missing.
    pub(super) fn field(&self, name: &str) -> Option<&str> {
        self.child(name).map(|child| child.text.as_str()).filter(|text| !text.is_empty())
    }

    /// Its `i:type`, without the prefix.
    pub(super) fn type_name(&self) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| *name == TYPE)?.1.rsplit(':').next()
    }

    fn is_nil(&self) -> bool {
        self.attributes.iter().any(|(name, value)| *name == NIL && matches!(value.as_str(), "true" | "1"))
    }

    pub(super) fn parse(document: &[u8]) -> Result<Self, String> {
        let document = str::from_utf8(document).map_err(|_| "it is not UTF-8")?;
        let mut reader = NsReader::from_str(document);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut root) = (Vec::<Self>::new(), None);
        loop {
            let text = match reader.read_event().map_err(|cause| cause.to_string())? {
                Event::DocType(_) => return Err("a DTD is not allowed".to_owned()),
                Event::Start(_) if root.is_some() => return Err("it has two root elements".to_owned()),
                Event::Start(_) if open.len() == MOST_DEPTH => {
                    return Err(format!("elements nest more than {MOST_DEPTH} deep"));
                }
                Event::Start(start) => {
                    open.push(Self::opened(&reader, &start).map_err(|cause| cause.to_string())?);
                    continue;
                }
                Event::End(_) => {
                    let closed = open.pop();
                    match open.last_mut() {
                        Some(parent) => parent.children.extend(closed),
                        None => root = closed,
                    }
                    continue;
                }
                Event::Eof => return root.ok_or_else(|| "it has no complete root element".to_owned()),
                Event::Text(text) => text.xml10_content(),
                Event::CData(text) => text.xml10_content(),
                Event::GeneralRef(name) => {
                    match name.resolve_char_ref().map_err(|cause| cause.to_string())? {
                        Some(character) => character.to_string().into(),
                        None => resolve_predefined_entity(&name)
                            .ok_or_else(|| format!("the entity '&{:.40};' is unknown", &*name))?
                            .into(),
                    }
                }
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text.push_str(&text);
            }
        }
    }

    fn opened(reader: &NsReader<&[u8]>, start: &BytesStart<'_>) -> Result<Self, quick_xml::Error> {
        let (namespace, name) = reader.resolver().resolve_element(start.name());
        let name = name.into_inner();
        let mut element = match namespace {
            ResolveResult::Bound(Namespace(ATOM | SERVICE_BUS)) => Self::new(name),
            // Shortened, or many small elements would each hold a copy of one long namespace.
            ResolveResult::Bound(Namespace(other)) => Self::new(&format!("{{{other:.80}}}{name}")),
            ResolveResult::Unbound | ResolveResult::Unknown(_) => Self::new(&format!("{{}}{name}")),
        };
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute?;
            let (namespace, name) = reader.resolver().resolve_attribute(attribute.key);
            let name = match (namespace, name.into_inner()) {
                (ResolveResult::Bound(Namespace(INSTANCE)), "type") => TYPE,
                (ResolveResult::Bound(Namespace(INSTANCE)), "nil") => NIL,
                _ => continue,
            };
            element = element.attribute(name, &attribute.normalized_value(XmlVersion::Implicit1_0)?);
        }
        Ok(element)
    }
}

/// XML 1.0 has no way to write most control characters, and one would spoil a whole feed.
fn escaped(text: &str) -> String {
    let is_forbidden =
        |it| matches!(it, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    escape(text).replace(is_forbidden, "\u{fffd}")
}

impl fmt::Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<{}", self.name)?;
        self.attributes.iter().try_for_each(|(name, value)| write!(out, " {name}=\"{}\"", escaped(value)))?;
        write!(out, ">{}", escaped(&self.text))?;
        self.children.iter().try_for_each(|child| child.fmt(out))?;
        write!(out, "</{}>", self.name)
    }
}
