# A Perdure worker. Give it TEMPORAL_ADDRESS and PERDURE_STORE, and volumes at /data and /workspace.
ARG NODE_VERSION=22
# Both are Debian with the same Node and a user "node". The first also has python3, make and a C++ compiler.
ARG BUILD_IMAGE=docker.io/library/node:${NODE_VERSION}-bookworm
ARG RUN_IMAGE=${BUILD_IMAGE}-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /opt/perdure
COPY package.json package-lock.json .npmrc ./
# The source is not here yet, so that a change to it does not install and compile the packages again.
RUN npm pkg delete scripts.prepare && npm ci --include=dev
COPY . .
# The build bundles some development packages, such as the web page's. The worker needs none of them.
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${RUN_IMAGE}
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 0700 /data \
  && install -d -o node -g node /workspace \
  && ln -s /opt/perdure/dist/client/cli/main.js /usr/local/bin/perdure
COPY --from=build /opt/perdure/package.json /opt/perdure/
COPY --from=build /opt/perdure/node_modules /opt/perdure/node_modules
COPY --from=build /opt/perdure/dist /opt/perdure/dist
ENV PERDURE_HOME=/data
USER node
WORKDIR /workspace
# Shell commands are detached from the worker, so process 1 must reap them.
ENTRYPOINT ["tini", "--", "perdure"]
CMD ["worker"]
