// Package txctx manages database/sql transactions for jet, sqlc or plain SQL.
//
// In the context-bound mode the context carries the transaction, and
// [Manager.DB] finds it:
//
//	err := txm.Run(ctx, func(ctx context.Context) error {
//		_, err := stmt.ExecContext(ctx, txm.DB(ctx))
//		return err
//	})
//
// In the explicit mode, [Manager.RunTx] and [Manager.Begin] hand out a [Tx].
// [Manager.Adopt] wraps a transaction that other code began. The modes mix
// freely, and Run or RunTx inside a transaction makes a savepoint.
//
// [Tx.BeforeCommit], [Tx.AfterCommit] and [Tx.AfterRollback] attach work to the
// end of one transaction. Libraries buffer their writes with [Tx.Enlist].
package txctx
