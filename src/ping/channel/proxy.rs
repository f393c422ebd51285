//! Which proxy a request goes through.

use anyhow::{Result, anyhow};
use ureq::Proxy;
use ureq::http::Uri;

/// The variable for the URL's scheme comes first, as in curl. While any of them is set, only
/// `no_proxy` lets a request go direct: a proxy that cannot be used is an error.
pub fn for_url(url: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>> {
    let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase()));
    let mut names = ["https_proxy", "all_proxy", "http_proxy"];
    if url.scheme_str() == Some("http") {
        names.reverse();
    }
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let covers_host = |entry: &str| {
        let domain = entry.trim().trim_start_matches(['*', '.']).to_lowercase();
        let is_within = !domain.is_empty() && host.ends_with(&format!(".{domain}"));
        entry.trim() == "*" || host == domain || is_within
    };
    if either_case("no_proxy").is_some_and(|list| list.split(',').any(covers_host)) {
        return Ok(None);
    }
    // The value is not quoted: it can hold a password.
    let parse = |name, value: String| {
        Proxy::new(value.trim()).map_err(|_| anyhow!("{name} is no http, https or socks URL"))
    };
    names.into_iter().find_map(|name| Some(parse(name, either_case(name)?))).transpose()
}

#[cfg(test)]
mod tests {
    fn chosen(url: &str, variables: &str) -> Result<Option<String>, String> {
        let variable = |name: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|(set, _)| *set == name).map(|(_, value)| value.into())
        };
        let proxy = super::for_url(&url.parse().unwrap(), variable);
        proxy.map(|proxy| proxy.map(|proxy| proxy.host().into())).map_err(|why| why.to_string())
    }

    #[test]
    fn no_request_goes_direct_unless_no_proxy_says_so() {
        let both = "all_proxy=socks5://socks:1 HTTPS_PROXY=http://web:2";
        assert_eq!(chosen("https://a.example", both), Ok(Some("web".into())));
        assert_eq!(chosen("http://a.example", both), Ok(Some("socks".into())));
        assert_eq!(chosen("https://a.example", "http_proxy=web:2"), Ok(Some("web".into())));
        assert_eq!(chosen("https://a.example", &format!("{both} no_proxy=b,example")), Ok(None));
        assert!(
            chosen("https://anexample", &format!("{both} no_proxy=example,")).unwrap().is_some()
        );
        let unusable = chosen("https://a.example", "all_proxy=gopher://me:pw@x");
        assert_eq!(unusable, Err("all_proxy is no http, https or socks URL".into()));
    }
}
