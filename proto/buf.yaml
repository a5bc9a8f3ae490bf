version: v2
lint:
  use:
    - STANDARD
  except:
    # A unary call and its stream carry the same batches, so they share their messages.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
