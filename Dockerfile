FROM node:26-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# Packing builds it, so the image holds just what the npm package does.
RUN npm pack && tar -xzf feedmesh-*.tgz

FROM node:26-slim AS dependencies
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:26-slim
COPY --from=dependencies /app/node_modules /app/node_modules
COPY --from=build /source/package /app
RUN chmod +x /app/dist/services/cli/main.js \
  && ln -s /app/dist/services/cli/main.js /usr/local/bin/feedmesh \
  && install -d -o 1000 -g 1000 -m 700 /data
ENV NODE_ENV=production FEEDMESH_HOST=:: FEEDMESH_DATA_DIR=/data
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
EXPOSE 8080 50051
ENTRYPOINT ["feedmesh"]
CMD ["serve"]
