const IS_OF_TYPE = {
  string: (value) => typeof value === 'string',
  boolean: (value) => typeof value === 'boolean',
  number: (value) => typeof value === 'number',
  integer: Number.isInteger,
  array: Array.isArray,
  object: (value) => value?.constructor === Object,
};

export function resolve(document, node) {
  if (!node.$ref) return node;
  const [, ...steps] = node.$ref.split('/');
  return steps.reduce((parent, step) => parent[step], document);
}

/** Where a value differs from a schema of the document. Stricter than JSON Schema: every property must be described. */
export function schemaFaults(document, node, value, at = '$') {
  if (node === true) return [];
  if (!node) return [`${at} is not described`];
  const { type, items, properties, additionalProperties, required = [], ...rules } = resolve(document, node);
  if (!IS_OF_TYPE[type](value)) return [`${at} is no ${type}`];
  if (rules.enum && !rules.enum.includes(value)) return [`${at} is not in its enum`];
  if (rules.pattern && !new RegExp(rules.pattern).test(value)) return [`${at} does not match its pattern`];
  if (type !== 'array' && type !== 'object') return [];
  return [
    ...required.filter((name) => !(name in value)).map((name) => `${at}.${name} is missing`),
    ...Object.entries(value).flatMap(([name, inner]) =>
      schemaFaults(document, items ?? properties?.[name] ?? additionalProperties, inner, `${at}.${name}`),
    ),
  ];
}
