# make build && docker build -f deploy/Dockerfile -t vtdiag:latest bin
FROM scratch
COPY vtdiag /vtdiag
ENTRYPOINT ["/vtdiag"]
