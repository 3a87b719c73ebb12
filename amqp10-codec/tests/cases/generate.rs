//! Seeded generators of everything that the codec can write, biased to where encodings change width.

use amqp10_codec::*;
use fastrand::Rng;

/// Runs `check` with each seed below `cases`, and names the seed that fails.
pub(crate) fn for_seeds(cases: u64, mut check: impl FnMut(&mut Generator)) {
    struct Report(u64);
    impl Drop for Report {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("failed with seed {}", self.0);
            }
        }
    }
    for seed in 0..cases {
        let _report = Report(seed);
        check(&mut Generator { rng: Rng::with_seed(seed), reach: Reach::Everything });
    }
}

/// How much of what the codec allows is generated. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[cfg_attr(not(feature = "fe2o3"), expect(dead_code))]
pub(crate) enum Reach {
    /// What fe2o3 reads and writes correctly. That leaves out arrays that are empty, described, or of
    /// nulls or compounds, and the two faults of its encoder that are noted where they are avoided.
    Fe2o3Wire,
    /// What fe2o3's types can hold.
    Fe2o3Types,
    Everything,
}

pub(crate) struct Generator {
    pub(crate) rng: Rng,
    pub(crate) reach: Reach,
}

const SCALAR_KINDS: u8 = 21;
const LIST: u8 = 21;
const MAP: u8 = 22;
const ARRAY: u8 = 23;
const DESCRIBED: u8 = 24;

impl Generator {
    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.rng.bool().then(|| make(self))
    }

    fn several<T>(&mut self, least: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(least..4)).map(|_| make(self)).collect()
    }

    fn beyond_fe2o3(&mut self) -> bool {
        self.reach == Reach::Everything && self.rng.u8(..6) == 0
    }

    /// Cut to any width, these are still that width's edges.
    fn number(&mut self) -> u64 {
        let any = self.rng.i64(..);
        self.pick([0, 1, 127, 128, 255, 256, -1, -128, -129, i64::MIN, i32::MIN.into(), any, any]) as u64
    }

    fn uint(&mut self) -> u32 {
        self.number() as u32
    }

    fn length(&mut self) -> usize {
        if self.rng.u8(..8) == 0 { self.rng.usize(245..260) } else { self.rng.usize(..9) }
    }

    pub(crate) fn bytes(&mut self) -> Vec<u8> {
        (0..self.length()).map(|_| self.rng.u8(..)).collect()
    }

    fn fixed<const N: usize>(&mut self) -> [u8; N] {
        std::array::from_fn(|_| self.rng.u8(..))
    }

    fn symbol(&mut self) -> String {
        (0..self.length()).map(|_| self.rng.alphanumeric()).collect()
    }

    fn symbols(&mut self) -> Vec<String> {
        self.several(0, Self::symbol)
    }

    fn text(&mut self) -> String {
        self.symbol() + self.pick(["", "", "é", "\0", "注文", "🦀"])
    }

    /// Never one of the standard's, so that the speller can tell a composite from a user's value.
    fn descriptor(&mut self) -> Value {
        if self.beyond_fe2o3() {
            return self.text().into();
        }
        let choices = [self.rng.u64(0x80..0x100).into(), self.rng.u64(0x100..).into(), Value::symbol("x:y")];
        self.pick(choices)
    }

    fn described(&mut self) -> Box<Described> {
        Box::new(Described { descriptor: self.descriptor(), value: self.nested(1) })
    }

    pub(crate) fn value(&mut self) -> Value {
        self.nested(4)
    }

    fn nested(&mut self, depth: u8) -> Value {
        let compound = depth > 0 && self.rng.bool();
        let kind = if compound { self.rng.u8(LIST..=DESCRIBED) } else { self.rng.u8(..SCALAR_KINDS) };
        self.of_kind(kind, depth.saturating_sub(1))
    }

    fn of_kind(&mut self, kind: u8, depth: u8) -> Value {
        let number = self.number();
        match kind {
            0 => Value::Null,
            1 => Value::Bool(self.rng.bool()),
            2 => Value::Ubyte(number as u8),
            3 => Value::Ushort(number as u16),
            4 => Value::Uint(number as u32),
            5 => Value::Ulong(number),
            6 => Value::Byte(number as i8),
            7 => Value::Short(number as i16),
            8 => Value::Int(number as i32),
            9 => Value::Long(number as i64),
            10 => Value::Float(number as i64 as f32 / 3.0),
            11 => Value::Double(number as i64 as f64 / 3.0),
            12 => Value::Decimal32(self.fixed()),
            13 => Value::Decimal64(self.fixed()),
            14 => Value::Decimal128(self.fixed()),
            15 => Value::Char(self.rng.char(..)),
            16 => Value::Timestamp(number as i64),
            17 => Value::Uuid(self.fixed()),
            18 => Value::Binary(self.bytes()),
            19 => Value::String(self.text()),
            20 => Value::Symbol(self.symbol()),
            LIST => Value::List(self.several(0, |this| this.nested(depth))),
            MAP => {
                let mut entries = self.several(0, |this| (this.nested(depth.min(1)), this.nested(depth)));
                let keys: Vec<_> = entries.iter().map(|(key, _)| key.clone()).collect();
                entries.retain(|(key, _)| keys.iter().filter(|other| *other == key).count() == 1);
                if self.reach == Reach::Fe2o3Wire {
                    // fe2o3 carries the type of such a key over to the value that follows it.
                    entries.retain(|(key, _)| {
                        let bare = key.as_described().map_or(key, |described| &described.value);
                        !matches!(bare, Value::Array(_) | Value::Timestamp(_))
                    });
                }
                Value::Map(entries)
            }
            ARRAY => self.array(depth).into(),
            _ => Value::described(self.descriptor(), self.nested(depth)),
        }
    }

    fn array(&mut self, depth: u8) -> Array {
        let kind = match self.reach {
            Reach::Fe2o3Wire => self.rng.u8(1..SCALAR_KINDS),
            _ if depth > 0 && self.rng.bool() => self.rng.u8(LIST..=ARRAY),
            _ => self.rng.u8(..SCALAR_KINDS),
        };
        let count = if kind < 6 { self.length() } else { self.rng.usize(..4) };
        let mut items: Vec<_> = (0..=count).map(|_| self.of_kind(kind, depth.saturating_sub(1))).collect();
        let element_type = ElementType::of(&items[0]).unwrap();
        if self.beyond_fe2o3() {
            items.clear();
        }
        if self.reach == Reach::Fe2o3Wire && element_type == ElementType::String {
            // In an array, fe2o3 writes a string's length in characters instead of bytes.
            items.fill_with(|| self.symbol().into());
        }
        let descriptors = match self.reach {
            Reach::Fe2o3Wire => 0,
            Reach::Fe2o3Types => self.pick([0, 0, 1]),
            Reach::Everything => self.pick([0, 0, 1, 2]),
        };
        Array::new(element_type, items).unwrap().with_descriptors((0..descriptors).map(|_| self.descriptor()))
    }

    fn fields(&mut self) -> Fields {
        self.several(0, |this| (this.symbol(), this.nested(2))).into_iter().collect()
    }

    fn error(&mut self) -> AmqpError {
        let condition = self.pick([condition::NOT_FOUND, condition::STOLEN, "com.example:custom"]).into();
        AmqpError { condition, description: self.maybe(Self::text), info: self.fields() }
    }

    fn outcome(&mut self) -> DeliveryState {
        match self.rng.u8(..5) {
            _ if self.beyond_fe2o3() => DeliveryState::Unknown(self.described()),
            0 => DeliveryState::Accepted,
            1 => DeliveryState::Released,
            2 => DeliveryState::Rejected { error: self.maybe(Self::error) },
            3 => DeliveryState::Declared { txn_id: self.bytes() },
            _ => DeliveryState::Modified {
                delivery_failed: self.rng.bool(),
                undeliverable_here: self.rng.bool(),
                message_annotations: self.fields(),
            },
        }
    }

    pub(crate) fn state(&mut self) -> DeliveryState {
        match self.rng.u8(..5) {
            0 => DeliveryState::Received { section_number: self.uint(), section_offset: self.number() },
            1 => DeliveryState::Transactional {
                txn_id: self.bytes(),
                outcome: self.maybe(Self::outcome).map(Box::new),
            },
            _ => self.outcome(),
        }
    }

    fn target(&mut self) -> Target {
        use TerminusDurability::{Configuration, UnsettledState};
        let policy = self.pick(["link-detach", "session-end", "connection-close", "never"]);
        Target {
            address: self.maybe(Self::text),
            durable: self.pick([TerminusDurability::None, Configuration, UnsettledState]),
            expiry_policy: if self.beyond_fe2o3() { "x-policy" } else { policy }.into(),
            timeout: self.uint(),
            dynamic: self.rng.bool(),
            dynamic_node_properties: self.fields(),
            capabilities: self.symbols(),
        }
    }

    fn source(&mut self) -> Source {
        let shared = self.target();
        let mode = if self.beyond_fe2o3() { "x-mode" } else { self.pick(["move", "copy"]) };
        Source {
            address: shared.address,
            durable: shared.durable,
            expiry_policy: shared.expiry_policy,
            timeout: shared.timeout,
            dynamic: shared.dynamic,
            dynamic_node_properties: shared.dynamic_node_properties,
            distribution_mode: self.maybe(|_| mode.into()),
            filter: self.fields(),
            default_outcome: self.maybe(Self::outcome),
            outcomes: self.symbols(),
            capabilities: shared.capabilities,
        }
    }

    fn attach(&mut self) -> Attach {
        use SenderSettleMode::{Mixed, Settled, Unsettled};
        let target = match self.rng.u8(..3) {
            _ if self.beyond_fe2o3() => AttachTarget::Unknown(self.described()),
            0 => Coordinator { capabilities: self.several(0, |_| Coordinator::LOCAL_TRANSACTIONS.into()) }
                .into(),
            _ => self.target().into(),
        };
        let unsettled = (0..self.rng.u8(..3)).map(|tag| (vec![tag], self.maybe(Self::state))).collect();
        Attach {
            name: self.text(),
            handle: self.uint(),
            role: self.pick([Role::Sender, Role::Receiver]),
            snd_settle_mode: self.pick([Unsettled, Settled, Mixed]),
            rcv_settle_mode: self.receiver_settle_mode(),
            source: self.maybe(Self::source),
            target: self.maybe(|_| target),
            unsettled: self.maybe(|_| unsettled),
            incomplete_unsettled: self.rng.bool(),
            initial_delivery_count: self.maybe(Self::uint),
            max_message_size: self.maybe(Self::number),
            offered_capabilities: self.symbols(),
            desired_capabilities: self.symbols(),
            properties: self.fields(),
        }
    }

    fn receiver_settle_mode(&mut self) -> ReceiverSettleMode {
        self.pick([ReceiverSettleMode::First, ReceiverSettleMode::Second])
    }

    /// Lends the performative, since some borrow.
    pub(crate) fn with_performative<T>(&mut self, lend: impl FnOnce(&mut Self, Performative<'_>) -> T) -> T {
        let (tag, state, properties) = (self.maybe(Self::bytes), self.maybe(Self::state), self.fields());
        let state = state.as_ref().map(DeliveryState::as_ref);
        let performative = match self.rng.u8(..10) {
            0 => Performative::from(Open {
                container_id: self.text(),
                hostname: self.maybe(Self::text),
                max_frame_size: self.uint(),
                channel_max: self.number() as u16,
                idle_time_out: self.maybe(Self::uint),
                outgoing_locales: self.symbols(),
                incoming_locales: self.symbols(),
                offered_capabilities: self.symbols(),
                desired_capabilities: self.symbols(),
                properties: self.fields(),
            }),
            1 => Performative::from(Begin {
                remote_channel: self.maybe(|this| this.number() as u16),
                next_outgoing_id: self.uint(),
                incoming_window: self.uint(),
                outgoing_window: self.uint(),
                handle_max: self.uint(),
                offered_capabilities: self.symbols(),
                desired_capabilities: self.symbols(),
                properties: self.fields(),
            }),
            2 => Performative::from(Flow {
                next_incoming_id: self.maybe(Self::uint),
                incoming_window: self.uint(),
                next_outgoing_id: self.uint(),
                outgoing_window: self.uint(),
                handle: self.maybe(Self::uint),
                delivery_count: self.maybe(Self::uint),
                link_credit: self.maybe(Self::uint),
                available: self.maybe(Self::uint),
                drain: self.rng.bool(),
                echo: self.rng.bool(),
                properties: (&properties).into(),
            }),
            3 => Performative::from(Transfer {
                handle: self.uint(),
                delivery_id: self.maybe(Self::uint),
                delivery_tag: tag.as_deref(),
                message_format: self.maybe(Self::uint),
                settled: self.maybe(|this| this.rng.bool()),
                more: self.rng.bool(),
                rcv_settle_mode: self.maybe(Self::receiver_settle_mode),
                state,
                resume: self.rng.bool(),
                aborted: self.rng.bool(),
                batchable: self.rng.bool(),
            }),
            4 => Performative::from(Disposition {
                role: self.pick([Role::Sender, Role::Receiver]),
                first: self.uint(),
                last: self.maybe(Self::uint),
                settled: self.rng.bool(),
                state,
                batchable: self.rng.bool(),
            }),
            5 => {
                Detach { handle: self.uint(), closed: self.rng.bool(), error: self.maybe(Self::error) }.into()
            }
            6 => End { error: self.maybe(Self::error) }.into(),
            7 => Close { error: self.maybe(Self::error) }.into(),
            _ => self.attach().into(),
        };
        lend(self, performative)
    }

    pub(crate) fn encoded_performative(&mut self) -> Vec<u8> {
        self.with_performative(|_, performative| crate::written(|out| performative.encode(out)))
    }

    pub(crate) fn sasl(&mut self) -> SaslFrame {
        use SaslCode::{Auth, Sys, SysPerm, SysTemp};
        match self.rng.u8(..5) {
            0 => SaslFrame::Mechanisms(SaslMechanisms {
                sasl_server_mechanisms: self.several(1, Self::symbol),
            }),
            1 => SaslFrame::Init(SaslInit {
                mechanism: self.symbol(),
                initial_response: self.maybe(Self::bytes),
                hostname: self.maybe(Self::text),
            }),
            2 => SaslFrame::Challenge(SaslChallenge { challenge: self.bytes() }),
            3 => SaslFrame::Response(SaslResponse { response: self.bytes() }),
            _ => SaslFrame::Outcome(SaslOutcome {
                code: self.pick([SaslCode::Ok, Auth, Sys, SysPerm, SysTemp]),
                additional_data: self.maybe(Self::bytes),
            }),
        }
    }

    pub(crate) fn transaction_request(&mut self) -> TransactionRequest {
        if self.rng.bool() {
            TransactionRequest::Declare(Declare { global_id: self.maybe(Self::bytes).map(Value::Binary) })
        } else {
            TransactionRequest::Discharge(Discharge { txn_id: self.bytes(), fail: self.rng.bool() })
        }
    }

    fn annotations(&mut self) -> Annotations {
        let mut annotations = Annotations::from(self.fields());
        if self.rng.u8(..4) == 0 {
            annotations.0.push((self.number().into(), self.nested(1)));
        }
        annotations
    }

    fn message_id(&mut self) -> Value {
        let kind = self.pick([5, 17, 18, 19]);
        self.of_kind(kind, 0)
    }

    fn properties(&mut self) -> Properties {
        Properties {
            message_id: self.maybe(Self::message_id),
            user_id: self.maybe(Self::bytes),
            to: self.maybe(Self::text),
            subject: self.maybe(Self::text),
            reply_to: self.maybe(Self::text),
            correlation_id: self.maybe(Self::message_id),
            content_type: self.maybe(Self::symbol),
            content_encoding: self.maybe(Self::symbol),
            absolute_expiry_time: self.maybe(|this| this.number() as i64),
            creation_time: self.maybe(|this| this.number() as i64),
            group_id: self.maybe(Self::text),
            group_sequence: self.maybe(Self::uint),
            reply_to_group_id: self.maybe(Self::text),
        }
    }

    pub(crate) fn message(&mut self) -> Message {
        let header = Header {
            durable: self.rng.bool(),
            priority: self.rng.u8(..),
            ttl: self.maybe(Self::uint),
            first_acquirer: self.rng.bool(),
            delivery_count: self.uint(),
        };
        let body = match self.rng.u8(..3) {
            _ if self.beyond_fe2o3() => Body::Empty,
            0 => Body::Data(self.several(1, Self::bytes)),
            1 => Body::Sequence(self.several(1, |this| this.several(0, |this| this.nested(2)))),
            _ => Body::Value(self.nested(3)),
        };
        Message {
            header: self.maybe(|_| header).unwrap_or_default(),
            delivery_annotations: self.maybe(Self::annotations).unwrap_or_default(),
            message_annotations: self.maybe(Self::annotations).unwrap_or_default(),
            properties: self.maybe(Self::properties).unwrap_or_default(),
            application_properties: self
                .several(0, |this| (this.text(), this.nested(0)))
                .into_iter()
                .collect(),
            body,
            footer: self.maybe(Self::annotations).unwrap_or_default(),
        }
    }

    /// Makes a few small changes, most of which leave the outer framing plausible.
    pub(crate) fn mutate(&mut self, bytes: &mut Vec<u8>) {
        for _ in 0..self.rng.u8(1..4) {
            let any = self.rng.u8(..);
            let byte = self.pick([0x00, 0x40, 0x45, 0xa1, 0xc0, 0xc1, 0xd0, 0xe0, 0xf0, 0xff, any, any]);
            let at = self.rng.usize(..=bytes.len());
            match (self.rng.u8(..8), bytes.get_mut(at)) {
                (0, _) => bytes.truncate(at),
                (1, _) | (_, None) => bytes.insert(at, byte),
                (2, _) => drop(bytes.remove(at)),
                (3, Some(old)) => *old = old.wrapping_add(1),
                (4, Some(old)) => *old ^= 1 << (any % 8),
                (_, Some(old)) => *old = byte,
            }
        }
    }
}
