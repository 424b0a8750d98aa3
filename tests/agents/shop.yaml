openapi: 3.0.3
info: {title: Shop, version: 2024-01-01}
servers:
  - url: /api/v{version}
    variables: {version: {default: 2}}
paths:
  /orders:
    get:
      operationId: listOrders
      parameters:
        - {name: status, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: "page[size]", in: query, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
        - {name: country, in: query, schema: {type: string, enum: [NO, SE]}}
        - {name: X-Region, in: header, schema: {type: string}}
        - {name: X-Key, in: header, required: true, schema: {type: string}}
      responses: {200: {description: Fine}}
    post:
      operationId: createOrder
      requestBody: {$ref: "#/components/requestBodies/Order"}
  /orders/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get: {operationId: getOrder, summary: Reads one order.}
    put:
      requestBody: {required: true, content: {application/json: {schema: {type: array, items: {type: string}}}}}
  /orders/{id}/refund:
    post:
      operationId: refundOrder
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {amount: {type: number}, meta: {type: object}}, required: [amount]}
  /files:
    post: {operationId: upload, requestBody: {content: {multipart/form-data: {}}}}
    get: {operationId: flawed, parameters: [{$ref: "other.yaml#/Name"}]}
  /${KEY}:
    get: {operationId: prying, servers: [{url: "/${KEY}"}]}
components:
  parameters:
    Id: {name: id, in: path, required: true, description: The order's number., schema: {type: string}}
  requestBodies:
    Order: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
  schemas:
    Record: {type: object, properties: {id: {type: string, readOnly: true}}}
    Order:
      allOf:
        - $ref: "#/components/schemas/Record"
        - required: [id, item]
          properties:
            item: {$ref: "#/components/schemas/Item"}
            note: {type: string, nullable: true}
    Item:
      type: object
      required: [name]
      properties: {name: {type: string}, parts: {type: array, items: {$ref: "#/components/schemas/Item"}}}
