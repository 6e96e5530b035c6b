FROM node:24-bookworm AS build
WORKDIR /app
COPY . .
# `npm ci` also builds dist/, through the `prepare` script.
RUN npm ci && npm prune --omit=dev

FROM node:24-bookworm-slim
# curl runs the health checks, and openssl makes the first secrets.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates curl openssl \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/policies /app/policies
COPY --from=build /app/dist /app/dist
COPY --from=build /app/deploy/setup.sh /app/deploy/setup.sh

# A new volume takes its owner from the folder that it is first mounted on.
WORKDIR /srv/crumbgate
RUN chmod +x /app/dist/gateway/cli/main.js \
  && ln -s /app/dist/gateway/cli/main.js /usr/local/bin/crumbgate \
  && install -d -o node -g node -m 700 config content keys root-keys tls \
  && install -d -o node -g node -m 755 public-keys records-secret state-secret

# On a large host, Node 24 would take about 75 MB more, and be no faster for it.
ENV NODE_OPTIONS=--max-semi-space-size=16

# The image's `node` user, by number, so that an orchestrator can tell that it is not root.
USER 1000:1000
WORKDIR /srv/crumbgate/config
CMD ["crumbgate", "serve"]
