# The build folder holds a static Linux binary named protect.
# For HTTPS, also copy CA certificates to /etc/ssl/certs/ca-certificates.crt.
FROM scratch
COPY protect /protect
USER 65532:65532
ENTRYPOINT ["/protect"]
