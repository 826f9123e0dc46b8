//! The admission webhook: TLS server, pod patch and certificates.
