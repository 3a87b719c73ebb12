//! Sources, targets and the transaction coordinator.

use fe2o3_amqp_types::messaging::{self as theirs, TargetArchetype, TerminusExpiryPolicy};
use fe2o3_amqp_types::primitives::Symbol;
use fe2o3_amqp_types::transaction::{self, TxnCapability};

use super::ConversionError;
use super::convert::{conversions, public_conversions, same_fields, same_variants};
use crate::{AttachTarget, Coordinator, DistributionMode, ExpiryPolicy, Source, Target, TerminusDurability};

same_fields! {
    Source <=> theirs::Source: address, durable, expiry_policy, timeout, dynamic, dynamic_node_properties,
    distribution_mode, filter, default_outcome, outcomes, capabilities
}
same_fields! {
    Target <=> theirs::Target: address, durable, expiry_policy, timeout, dynamic, dynamic_node_properties,
    capabilities
}
same_fields!(Coordinator <=> transaction::Coordinator: capabilities);
same_variants!(TerminusDurability <=> theirs::TerminusDurability: None, Configuration, UnsettledState);

public_conversions! {
    AttachTarget => TargetArchetype, |target| match target {
        AttachTarget::Target(target) => TargetArchetype::Target(target.convert()?),
        AttachTarget::Coordinator(coordinator) => TargetArchetype::Coordinator(coordinator.convert()?),
        AttachTarget::Unknown(_) => return Err(ConversionError("a target outside the standard")),
    };
    TargetArchetype => AttachTarget, |target| match target {
        TargetArchetype::Target(target) => AttachTarget::Target(target.convert()?),
        TargetArchetype::Coordinator(coordinator) => AttachTarget::Coordinator(coordinator.convert()?),
    };
}

conversions! {
    Source => Box<theirs::Source>, |source| Box::new(source.convert()?);
    Box<theirs::Source> => Source, |source| (*source).convert()?;
    AttachTarget => Box<TargetArchetype>, |target| Box::new(target.convert()?);
    Box<TargetArchetype> => AttachTarget, |target| (*target).convert()?;
    ExpiryPolicy => TerminusExpiryPolicy, |policy| {
        policy.as_str().try_into().map_err(|_| ConversionError("an expiry policy outside the standard"))?
    };
    TerminusExpiryPolicy => ExpiryPolicy, |policy| Symbol::from(&policy).as_str().into();
    DistributionMode => theirs::DistributionMode, |mode| {
        mode.as_str().try_into().map_err(|_| ConversionError("a distribution mode outside the standard"))?
    };
    theirs::DistributionMode => DistributionMode, |mode| Symbol::from(mode).as_str().into();
    String => TxnCapability, |name| {
        Symbol(name).try_into().map_err(|_| ConversionError("a transaction capability outside the standard"))?
    };
    TxnCapability => String, |capability| Symbol::from(&capability).0;
}
