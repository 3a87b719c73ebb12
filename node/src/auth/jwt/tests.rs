use jsonwebtoken::{Algorithm, EncodingKey, crypto};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use super::*;
use crate::auth::{Access, Right, tokens};

const NOW: Timestamp = Timestamp(1_000_000);

/// Public keys, and tokens that Node.js's `crypto` signed with them.
fn vectors() -> Value {
    serde_json::from_str(include_str!("vectors.json")).unwrap()
}

fn verify(keys: Result<Keys, String>, text: &str) -> Result<Token, String> {
    let oauth = Oauth { issuer: "https://id.example".into(), audience: "amqp10".into(), keys: keys? };
    tokens::verify(&Access { oauth: Some(oauth), ..Access::default() }, text, NOW)
}

fn unsigned(header: &Value, changes: &Value) -> String {
    let mut claims = json!({"iss": "https://id.example", "aud": "amqp10", "sub": "app", "exp": 2000});
    let members = claims.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    [header, &claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}

/// Signs a token of the usual claims with `changes`, where null leaves one out, and verifies it.
fn issue(header: &Value, changes: &Value) -> Result<Token, String> {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let key =
        json!({"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": URL_SAFE_NO_PAD.encode(pair.public_key())});
    let signed = unsigned(header, changes);
    let text = format!("{signed}.{}", URL_SAFE_NO_PAD.encode(pair.sign(signed.as_bytes())));
    verify(Keys::from_jwks(&json!({"keys": [key]}).to_string()), &text)
}

fn with(changes: &Value) -> Result<Token, String> {
    issue(&json!({"alg": "EdDSA"}), changes)
}

#[test]
fn every_algorithm_holds_under_its_own_key_only() {
    let vectors = vectors();
    let signers: Vec<_> = vectors["signers"].as_array().unwrap().iter().flat_map(Value::as_object).collect();
    let mut count = 0;
    for (signer, text) in signers.iter().flat_map(|it| strings(it, "tokens").map(move |text| (it, text))) {
        let token = verify(Keys::from_jwks(&vectors.to_string()), text).unwrap();
        assert_eq!((token.name.as_str(), token.expires), ("app", Timestamp(2_000_000)));
        for other in &signers {
            for pem in strings(other, "pem") {
                let keys = Keys::from_pem(&pem.replace('\n', "\r\n")).unwrap();
                assert_eq!(verify(Ok(keys), text).is_ok(), other == signer, "{text} {pem}");
            }
        }
        let altered = text.replacen('.', ".e30", 1);
        let refusal = verify(Keys::from_jwks(&vectors.to_string()), &altered).unwrap_err();
        assert_eq!(refusal, "the token's signature is wrong");
        count += 1;
    }
    assert_eq!(count, 9);
}

#[test]
fn neither_none_nor_an_hmac_of_the_public_key_is_a_signature() {
    let vectors = vectors();
    let pem = vectors["signers"][0]["pem"][0].as_str().unwrap();
    for algorithm in ["none", "None", "", "HS256"] {
        let signed = unsigned(&json!({"alg": algorithm}), &json!({}));
        let hmac =
            crypto::sign(signed.as_bytes(), &EncodingKey::from_secret(pem.as_bytes()), Algorithm::HS256);
        for signature in [String::new(), hmac.unwrap()] {
            let refusal = verify(Keys::from_pem(pem), &format!("{signed}.{signature}")).unwrap_err();
            assert!(refusal.contains("`alg`"), "{refusal}");
        }
    }
}

#[test]
fn the_header_must_suit_a_key() {
    assert!(issue(&json!({"alg": "EdDSA", "kid": "k"}), &json!({})).is_ok());
    for (header, words) in [
        (json!({"alg": "EdDSA", "kid": "other"}), "`kid`"),
        (json!({"alg": "ES256"}), "`alg`"),
        (json!({"alg": "EdDSA", "crit": ["b64"]}), "critical"),
        (json!([]), "neither"),
    ] {
        assert!(issue(&header, &json!({})).unwrap_err().contains(words), "{header}");
    }
}

#[test]
fn a_jwk_serves_only_its_stated_use_and_algorithm() {
    let vectors = vectors();
    let rs256 = vectors["signers"][0]["tokens"][0].as_str().unwrap();
    for (member, value, holds) in [
        ("alg", json!("RS256"), true),
        ("alg", json!("PS256"), false),
        ("alg", json!("RSA-OAEP"), false),
        ("use", json!("enc"), false),
        ("key_ops", json!(["encrypt"]), false),
    ] {
        let mut set = vectors.clone();
        set["keys"][0][member] = value;
        assert_eq!(verify(Ok(Keys::from_jwks(&set.to_string()).unwrap()), rs256).is_ok(), holds, "{member}");
    }
}

#[test]
fn weak_shared_and_private_keys_are_refused() {
    for pem in strings(vectors().as_object().unwrap(), "unusable") {
        assert!(Keys::from_pem(pem).unwrap_err().contains("RSA of 2048"));
    }
    let private = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n";
    assert!(Keys::from_pem(private).unwrap_err().contains("private key"));
    assert!(Keys::from_jwks(r#"{"keys": [{"kty": "oct", "k": "AAAA"}]}"#).unwrap_err().contains("no key"));
}

#[test]
fn each_claim_is_checked() {
    for changes in [json!({"aud": ["other", "amqp10"]}), json!({"exp": 1000.5}), json!({"nbf": 1060})] {
        assert!(with(&changes).is_ok(), "{changes}");
    }
    for (changes, words) in [
        (json!({"iss": null}), "`iss`"),
        (json!({"iss": "https://id.example/"}), "`iss`"),
        (json!({"aud": null}), "`aud`"),
        (json!({"aud": ["other"]}), "`aud`"),
        (json!({"exp": null}), "no `exp`"),
        (json!({"exp": 1000}), "expired"),
        (json!({"exp": "2000"}), "`exp` is not a number"),
        (json!({"exp": 1e300}), "`exp` is not a number"),
        (json!({"nbf": 1061}), "not valid yet"),
        (json!({"sub": null}), "no `sub`"),
        (json!({"sub": "a\nb"}), "control character"),
        (json!({"scope": "s".repeat(40_000)}), "bytes"),
    ] {
        assert!(with(&changes).unwrap_err().contains(words), "{words}");
    }
}

#[test]
fn scopes_give_rights() {
    for (scope, right, host, name, is_given) in [
        (json!("openid send:orders"), Right::Send, "/", "orders", true),
        (json!("send:orders"), Right::Receive, "/", "orders", false),
        (json!("send:*"), Right::Send, "shop", "orders", false),
        (json!(["profile", "amqp10.receive:shop/a.*"]), Right::Receive, "shop", "a.b", true),
        (json!("other.receive:*/*"), Right::Receive, "/", "a", false),
        (json!("manage:%2F/t/Subscriptions/a%20b"), Right::Manage, "/", "t/Subscriptions/a b", true),
        (json!("configure:*/*"), Right::Manage, "shop", "a", true),
        (json!("write:*/*/*"), Right::Send, "shop", "a", true),
        (json!("read:*/*/eu.*"), Right::Receive, "shop", "a/eu.b", false),
        (json!("send:%2A"), Right::Send, "/", "orders", false),
    ] {
        let grants = with(&json!({"scope": scope})).unwrap().grants;
        let mut patterns = grants.iter().filter(|it| it.holds_in(host)).flat_map(|it| it.patterns(right));
        assert_eq!(patterns.any(|pattern| pattern.matches(name)), is_given, "{scope}");
    }
}
